import type { AuditRecord, Options } from "./types.js";
/** What a host says of itself. It is the same in every call. */
export interface Config {
    store: {
        kind: "sqlite" | "postgres" | "key_value";
        parameter_prefix?: string | undefined;
        largest_value?: number | undefined;
    };
    gate?: Options | undefined;
    ledger?: Options | undefined;
}
/** One call: a `command` to begin, or a `next` to go on from. */
export interface Input {
    command?: Options | undefined;
    next?: string | undefined;
    answer?: Answer | undefined;
    /** What this step's reads have given so far, by each read's `id`. */
    rows?: Record<string, readonly object[]> | undefined;
    now: number;
    host?: {
        has_worker?: boolean;
        jobs?: Record<string, number>;
        streams?: number;
    } | undefined;
}
/** What the host does next, in the order of the members. */
export interface Step {
    watch?: string;
    retry_store_after?: number;
    reads?: Read[];
    writes?: Writes;
    notices?: Notice[];
    jobs?: Job[];
    reply?: unknown;
    error?: Failure;
    action?: Action;
    span?: {
        name: string;
        attributes: Record<string, string>;
    };
    next?: string;
}
/** An object with just one of the members of `Cases`, which is how the engine writes an enum. */
export type OneOf<Cases> = {
    [Name in keyof Cases]: Pick<Cases, Name> & {
        [Other in Exclude<keyof Cases, Name>]?: never;
    };
}[keyof Cases];
export type Empty = Record<string, never>;
export interface Failure {
    code: string;
    message: string;
    /** JSON text. */
    detail: string;
}
export type SqlValue = string | number | null;
export interface Statement {
    name: string;
    /** With `?` for each parameter in SQLite, and `$1`, `$2`… in PostgreSQL. */
    sql: string;
    parameters: SqlValue[];
    /** If it changes no row, the transaction must be rolled back. */
    guard: boolean;
}
/** A key, and its value or, with null, its absence. */
export interface Entry {
    key: string;
    value: string | null;
}
export type Read = {
    id: string;
} & OneOf<{
    sql: Statement;
    get: string;
    scan: {
        start: string;
        end: string;
        limit: number;
    };
    recall: string;
}>;
export type Writes = OneOf<{
    sql: Statement[];
    batch: {
        expect: Entry[];
        set: Entry[];
    };
}>;
export interface Job {
    key: string;
    group: string;
    share: number;
    next: string;
}
export interface Log {
    level: "info" | "warning" | "error";
    message: string;
    code: string | null;
}
export type Notice = OneOf<{
    record: AuditRecord;
    signal: {
        topic: string;
        due_at: number | null;
    };
    remember: Entry;
    connected: {
        supplier: string;
        endpoint: string;
    };
    sent: {
        id: string;
        sent_token: string | null;
    };
    finished: {
        id: string;
    };
    log: Log;
}>;
export type Action = OneOf<{
    credentials: CredentialsWanted;
    http: Http;
    receive: {
        timeout: number;
    };
    call: Options;
    hmac: {
        input: string;
    };
    sign: {
        input: string;
        timeout: number;
    };
    sleep: {
        until: number | null;
        at_most: number;
    };
    handler: Handler;
    recipe: RecipeCall;
    on_gate: {
        command: Options;
    };
}>;
export type Source = "given" | "sender" | "connection" | "callback";
export type Secret = "token" | "control_token" | "sent_token" | "scopes";
export interface CredentialsWanted {
    peer: {
        supplier: string;
        endpoint: string;
        protocol: string;
        delegation: string;
    } | null;
    sources: Source[];
    secrets: Secret[];
    first_only: boolean;
    timeout: number;
}
export interface Http {
    method: string;
    url: string;
    headers: [string, string][];
    body: string | null;
    via: "supplier" | "issuer" | "plain";
    limit: number;
    timeout: number;
    not_after: number | null;
}
export interface Handler {
    role: "apply" | "undo" | "verify";
    kind: string;
    key: string;
    arguments: string;
    result: string | null;
    timeout: number;
}
export interface RecipeCall {
    recipe: string;
    step: "call" | "find" | "fence" | "undo" | "verify" | "fee" | "ref" | "done" | "refused" | "price";
    subject: string;
    key: string;
    request: string;
    task_id: string | null;
    result: string | null;
    timeout: number;
    not_after: number | null;
}
export type Cause = "not_started" | "timed_out" | "too_large" | "interrupted" | "other";
export type Handled = OneOf<{
    returned: {
        value?: string | undefined;
    };
    fee: {
        amount: string;
    };
    not_applied: Empty;
    not_yet: Empty;
    irreversible: Empty;
    undeclared: Empty;
}>;
export type Answer = OneOf<{
    failed: {
        cause: Cause;
        why: string;
    };
    credentials: Options | null;
    response: {
        status: number;
        headers: [string, string][];
        body: string;
        open?: boolean;
        truncated?: boolean;
    };
    events: {
        body: string;
        open: boolean;
    };
    returned: {
        body: string;
    };
    refused: {
        status?: number;
        body: string;
    };
    signed: {
        signature: string;
    };
    woke: {
        slept: number;
    };
    handled: Handled;
    raised: Failure;
}>;
