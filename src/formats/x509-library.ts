/** `@peculiar/x509`, with the polyfill that must run before it. In the bundle, tools/bundle.ts keeps that order. */
import "reflect-metadata";

export * from "@peculiar/x509";
