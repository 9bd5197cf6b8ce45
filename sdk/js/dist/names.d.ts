/** Every member of `T`, so that the compiler keeps the list whole. */
export type Names<T> = Record<keyof T, true>;
export declare function checkNames<T extends object>(what: string, given: T, known: Names<T>): void;
