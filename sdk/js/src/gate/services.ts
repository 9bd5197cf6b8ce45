import type { Jwks } from "../core/index.js";
import type { Fetch } from "../http.js";
import type { Observer } from "../observer.js";
import type { Book } from "./book.js";
import type { Courier } from "./courier.js";
import type { Keyring } from "./keyring.js";
import type { Supplier } from "./supplier.js";

/** What a gate shares with its suppliers and delegations. */
export interface Services {
  delegator: string;
  oversight?: Jwks;
  book: Book;
  courier: Courier;
  keyring: Keyring;
  observer: Observer;
  fetch: Fetch;
  /** By `peerKey`. */
  suppliers: Map<string, Supplier<never, unknown>>;
}
