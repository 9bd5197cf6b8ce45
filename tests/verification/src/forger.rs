//! Dishonest receipts. The auditor is shown only those that the supplier really stands behind, so
//! a hold that moves on any other has moved without grounds.

use std::sync::Arc;

use holdback::engine::buyer::Command;
use serde_json::{Value, json};

use crate::a2a::{Receipt, Reply};
use crate::auditor::Sight;
use crate::fingerprint::Aside;
use crate::keys::{self, IMPOSTOR, Key, OVERSIGHT, SUPPLIER_KEYS};
use crate::network::Leg;
use crate::setting::{BUYER, FEE_CAP, SUPPLIER};
use crate::world::World;

const FORGERIES: u16 = 12;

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

impl World {
    /// Claims that would release the hold, if the supplier signed them.
    pub(crate) fn plausible_claims(&self, deal: usize) -> Value {
        json!({
            "iss": SUPPLIER, "aud": BUYER, "sub": &*self.deals[deal].id,
            "iat": self.clock.read() / 1000, "seq": 1, "outcome": "compensated",
        })
    }

    pub(crate) fn sign_receipt(&self, claims: &Value) -> String {
        sign(&SUPPLIER_KEYS[self.signer], "receipt", claims)
    }

    pub(crate) fn forge(&mut self, deal: usize, form: u16) {
        let claims = self.plausible_claims(deal);
        let with = |name: &str, value: Value| {
            let mut claims = claims.clone();
            claims[name] = value;
            claims
        };
        let signed = |claims: Value| self.sign_receipt(&claims);
        let (what, jws) = match form % FORGERIES {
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
                let kid = SUPPLIER_KEYS[self.signer].kid;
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
            9 if self.deals[deal].hold().task_id.is_some() => {
                ("another task's", signed(with("task", json!("elsewhere"))))
            }
            10 => return self.lie(deal, signed(with("fee", json!(FEE_CAP + 1)))),
            _ => return self.lie(deal, signed(claims.clone())),
        };
        self.log(format_args!("    the evidence is {what}"));
        match (form / FORGERIES).is_multiple_of(2) {
            true => self.present(deal, jws),
            false => self.slip_in(deal, jws),
        }
    }

    /// Puts forged evidence on a reply that is on its way, or else pushes it.
    fn slip_in(&mut self, deal: usize, jws: String) {
        let forged = Some(Arc::new(Receipt {
            seq: 1,
            outcome: "forged".to_owned(),
            jws: Aside(jws),
            is_lie: true,
            ..Receipt::default()
        }));
        let this = &mut self.deals[deal];
        let on_its_way = this.network.iter_mut().find_map(|it| match &mut it.leg {
            Leg::Back(Reply::Task(_, _, receipt) | Reply::Message(receipt)) => Some(receipt),
            _ => None,
        });
        match on_its_way {
            Some(receipt) => *receipt = forged,
            None if this.push_token.is_some() => self.send_unasked(deal, Reply::Message(forged)),
            None => {}
        }
    }

    /// The supplier signs what is not so. The gate may believe it, within the terms.
    fn lie(&mut self, deal: usize, jws: String) {
        let (fee, honestly) = (Receipt::read(&jws).fee, false);
        self.log(format_args!("    the supplier lies, with a fee of {fee}"));
        self.show(deal, Sight::ToldUndone { fee, honestly });
        self.present(deal, jws);
    }

    fn present(&mut self, deal: usize, jws: String) {
        let id = self.deals[deal].id.to_string();
        drop(self.ask_gate(deal, Command::Present { id, jws }));
    }
}
