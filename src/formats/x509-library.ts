/**
 * `@peculiar/x509`, with the polyfill that must run before it loads. Import the library only through this file. If two
 * files import it directly, the bundler moves it to a shared chunk, which runs before either file's polyfill.
 */
import "reflect-metadata";

export * from "@peculiar/x509";
