/**
 * `@peculiar/x509` and the polyfill that must run before it. Import the library from here: if each user imported both,
 * the bundler would put the library in a shared chunk that runs before the polyfill.
 */
import "reflect-metadata";

export * from "@peculiar/x509";
