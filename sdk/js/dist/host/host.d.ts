import { type Options } from "../core/index.js";
import type { Action, Answer, Config, Input } from "../core/step.js";
import type { Signer } from "../keys.js";
import { Observer, type ObserverOptions } from "../observer.js";
import { Command, type Ending, type Given } from "./command.js";
import { CredentialSources, type CredentialsCallback } from "./credentials.js";
import type { Body, Fetch } from "./http.js";
import { Jobs } from "./jobs.js";
import { Signals } from "./signals.js";
import { Storage, type AnyStore } from "./storage.js";
export interface HostOptions extends ObserverOptions {
    /** Which side this is, and its settings. */
    side: Omit<Config, "store">;
    clock?: (() => number) | undefined;
    fetch?: Fetch | undefined;
    credentials?: CredentialsCallback | undefined;
    signer?: Signer;
    webhookSecret?: string | undefined;
    /** Performs the actions that run the user's own functions, which differ by side. */
    perform?: (action: Action, command: Command) => Promise<Answer>;
}
export declare class Host {
    #private;
    readonly options: HostOptions;
    readonly config: Config;
    readonly clock: () => number;
    readonly fetch: Fetch;
    readonly observer: Observer;
    readonly storage: Storage;
    readonly credentials: CredentialSources;
    readonly signals: Signals;
    readonly streams: Set<Body>;
    readonly jobs: Jobs;
    constructor(store: string | AnyStore, options: HostOptions);
    /** Runs a command, and gives its reply or throws its error. It may go on after either. */
    run<Reply>(command: Options, given?: Given): Promise<Reply>;
    /** As `run`, but gives the engine's refusal as it is. */
    attempt(command: Options, given?: Given): Promise<Ending>;
    /** The worker, until `signal` or `close`. */
    work(signal?: AbortSignal): Promise<void>;
    /** One pass of the worker. Gives the next wake-up, and tells the store of it. */
    runDue(): Promise<number | undefined>;
    close(): Promise<void>;
    /** What the engine is told of this host. */
    state(): Input["host"];
    /** SQLite answers without yielding, so a backlog would otherwise keep timers and sockets waiting. */
    pause(): Promise<void> | undefined;
}
