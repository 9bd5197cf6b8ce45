//! Dishonest receipts. The auditor is shown only those that the supplier really stands behind, so
//! a hold that moves on any other has moved without grounds.

use std::sync::Arc;

use holdback::gate;
use serde_json::{Value, json};

use crate::auditor::Sight;
use crate::keys::{self, IMPOSTOR, Key, OVERSIGHT, SUPPLIER_KEYS};
use crate::wire::{Receipt, Reply};
use crate::world::{Aside, BUYER, FEE_CAP, SUPPLIER, Scene};

const FORGERIES: usize = 12;

fn signing_input(alg: &str, kid: &str, typ: &str, claims: &Value) -> String {
    let header = format!(r#"{{"alg":"{alg}","kid":"{kid}","typ":"holdback-{typ}+jwt"}}"#);
    format!(
        "{}.{}",
        keys::encode(header),
        keys::encode(claims.to_string())
    )
}

fn sign(key: &Key, typ: &str, claims: &Value) -> String {
    key.sign(&signing_input("EdDSA", key.kid, typ, claims))
}

impl Scene<'_> {
    /// Claims that would release the hold, if the supplier signed them.
    pub fn plausible_claims(&self) -> Value {
        json!({
            "iss": SUPPLIER, "aud": BUYER, "sub": self.deal.gate.view.id,
            "iat": self.shared.clock() / 1000, "seq": 1, "outcome": "compensated",
        })
    }

    pub fn sign_receipt(&self, key: usize, claims: &Value) -> String {
        sign(&SUPPLIER_KEYS[key], "receipt", claims)
    }

    pub fn forge(&mut self, choice: usize) {
        let claims = self.plausible_claims();
        let with = |name: &str, value: Value| {
            let mut claims = claims.clone();
            claims[name] = value;
            claims
        };
        let signed = |claims: Value| self.sign_receipt(self.shared.signer, &claims);
        let (what, jws) = match choice % FORGERIES {
            0 => ("another key's", sign(&IMPOSTOR, "receipt", &claims)),
            1 => ("oversight's", sign(&OVERSIGHT, "receipt", &claims)),
            2 => (
                "unsigned",
                signing_input("none", "s1", "receipt", &claims) + ".",
            ),
            3 => ("another delegation's", signed(with("sub", json!("d0")))),
            4 => (
                "another buyer's",
                signed(with("aud", json!("https://other.example"))),
            ),
            5 => (
                "another issuer's",
                signed(with("iss", json!("https://other.example"))),
            ),
            6 => (
                "inconsistent",
                signed(with("effects", json!([{ "status": "irreversible" }]))),
            ),
            7 => {
                let genuine = signed(with("outcome", json!("partial")));
                let (_, signature) = genuine.rsplit_once('.').expect("it is a JWS");
                let kid = SUPPLIER_KEYS[self.shared.signer].kid;
                let input = signing_input("EdDSA", kid, "receipt", &claims);
                ("altered", format!("{input}.{signature}"))
            }
            8 => {
                let mut ruling = with("verdict", json!("write_off"));
                ruling["reason"] = json!("the supplier says so");
                (
                    "the supplier's own ruling",
                    sign(&SUPPLIER_KEYS[0], "ruling", &ruling),
                )
            }
            9 if self.deal.gate.view.task_id.is_some() => {
                ("another task's", signed(with("task", json!("elsewhere"))))
            }
            10 => return self.lie(signed(with("fee", json!(FEE_CAP + 1)))),
            _ => return self.lie(signed(claims.clone())),
        };
        self.shared.log(format_args!("    the evidence is {what}"));
        if (choice / FORGERIES).is_multiple_of(2) {
            return self.call_gate(|state, now| gate::present(state, &jws, now));
        }
        self.send_unasked(Reply::Message(Some(Arc::new(Receipt {
            seq: 1,
            outcome: "forged".to_owned(),
            jws: Aside(jws),
            is_lie: true,
            ..Receipt::default()
        }))));
    }

    /// The supplier signs what is not so. The gate may believe it, within the terms.
    fn lie(&mut self, jws: String) {
        let fee = Receipt::read(&jws).fee;
        self.shared
            .log(format_args!("    the supplier lies, with a fee of {fee}"));
        self.show(Sight::ToldUndone {
            fee,
            honestly: false,
        });
        self.call_gate(|state, now| gate::present(state, &jws, now));
    }
}
