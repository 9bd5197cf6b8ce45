// What the gate and the ledger have in common. wit/ is the reference for every field.
export {};
