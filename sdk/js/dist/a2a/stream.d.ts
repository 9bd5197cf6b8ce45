import { StreamResponse } from "@a2a-js/sdk";
/**
 * Folds a stream into its task, and gives the whole of it whenever its state changes, so that the
 * artifacts are saved together with the ending.
 */
export declare function wholeTasks(first: StreamResponse, rest: AsyncIterable<StreamResponse>): AsyncGenerator<string>;
