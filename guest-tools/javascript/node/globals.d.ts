// What the files in this folder can name without defining it.

/** The primitives of ../src/, and the hooks that internal/main.js adds. */
declare const host: Record<string, any>;
declare const __filename: string;
declare const __dirname: string;
declare const Buffer: any;
declare const TextDecoder: any;
declare const console: any;
declare const setTimeout: any;
