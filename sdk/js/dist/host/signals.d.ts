export declare class Signals {
    #private;
    /** `dueAt` is when the signal matters, if not at once. */
    send(topic: string, dueAt: number | null): void;
    /** Has `watch` follow `topic` from now on, or with none stop. */
    follow(watch: Watch, topic: string | undefined): void;
}
/** One command's ear. A signal that comes between two waits is kept for the second. */
export declare class Watch {
    #private;
    topic: string | undefined;
    reset(topic: string | undefined): void;
    hear(dueAt: number): void;
    /** Resolves on a signal that matters before `time`. Only the latest call ever does. */
    signalled(time?: number): Promise<void>;
    /** Waits for `ms`, or for a signal that matters before `time`. Rejects if `stop` aborts. */
    sleep(ms: number, time: number, stop: AbortSignal): Promise<void>;
}
