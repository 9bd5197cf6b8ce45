// The scope decision alone, with no store and no network.

import { admission } from "holdback/core";

const card = { url: "https://supplier.example/a2a", security: [{ oauth: ["read", "write"] }] };
const { prepared } = admission.prepare(JSON.stringify(card)); // once for each card
const { verdict, missing } = admission.check(prepared, { scopes: "write" }, {}, Date.now());
console.log(verdict, missing); // refused [ 'read' ]
