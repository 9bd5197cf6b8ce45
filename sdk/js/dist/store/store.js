/** A guard changed no row, and the transaction was rolled back. */
export class NoRow extends Error {
    name = "NoRow";
    statement;
    constructor(statement) {
        super(`${statement} changed no row`);
        this.statement = statement;
    }
}
export const isPostgresUrl = (location) => /^\s*postgres(ql)?:\/\//i.test(location);
