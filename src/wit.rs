//! The types of the WIT contract. The core speaks in them, so that nothing is converted at the edge.

#[allow(clippy::all, clippy::restriction, reason = "generated code")]
pub(crate) mod bindings {
    wit_bindgen::generate!({
        world: "holdback",
        generate_all,
        default_bindings_module: "crate::wit::bindings",
        additional_derives: [serde::Serialize, serde::Deserialize, PartialEq, Eq, Hash],
        additional_type_attributes: {
            "holdback:core/admission@0.1.0/grant": [#[serde(rename_all = "snake_case")]],
            "holdback:core/gate@0.1.0/task-state": [#[serde(rename_all = "snake_case")]],
            "holdback:core/gate@0.1.0/obligation": [#[serde(rename_all = "snake_case")]],
            "holdback:core/gate@0.1.0/authority": [#[serde(rename_all = "snake_case")]],
        },
    });
}

pub use bindings::exports::holdback::core::{admission, gate, ledger, money, types};
