import { membersOf } from "./books.js";
/** A handle on a delegation's latest return. Rule on it, or retry it, through the delegation. */
export class Return {
    #delegation;
    #wait;
    /** @internal */
    constructor(delegation, wait) {
        this.#delegation = delegation;
        this.#wait = wait;
    }
    /** As this handle or its delegation last saw it. */
    get view() {
        const raw = { credited: 0, ...this.#delegation.view.detail.return };
        return membersOf(raw, ["obligation", "amount", "credited", "reason", "basis"]);
    }
    /** Reads the view from the store. */
    async refresh() {
        await this.#delegation.refresh();
        return this.view;
    }
    /** Waits for it to close. A timeout throws `CompensationUnconfirmedError`, and credits nothing. */
    async settled(options = {}) {
        await this.#wait(options);
        return this.view;
    }
}
