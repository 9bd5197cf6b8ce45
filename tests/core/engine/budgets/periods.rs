//! Calendar periods. The clock starts on Friday 25 December 2026, at 09:46:40 in UTC.

use serde_json::json;

use super::desk::{Desk, on, refusal};
use crate::support::HOUR;
use crate::support::host::assert_refused;

const DAY: u64 = 24 * HOUR;
/// The start of 2027 in UTC.
pub const NEW_YEAR: u64 = 1_798_761_600_000;

#[test]
fn each_period_has_its_name_and_its_end() {
    let leap_day = NEW_YEAR + (365 + 31 + 28) * DAY;
    for (period, now, name, ends) in [
        ("day", NEW_YEAR - 1, "2026-12-31", NEW_YEAR),
        ("day", NEW_YEAR, "2027-01-01", NEW_YEAR + DAY),
        ("week", NEW_YEAR, "2026-W53", NEW_YEAR + 3 * DAY),
        ("week", NEW_YEAR + 3 * DAY, "2027-W01", NEW_YEAR + 10 * DAY),
        ("month", NEW_YEAR - 1, "2026-12", NEW_YEAR),
        ("month", leap_day, "2028-02", leap_day + DAY),
        ("quarter", NEW_YEAR - 92 * DAY, "2026-Q4", NEW_YEAR),
        ("quarter", NEW_YEAR, "2027-Q1", NEW_YEAR + 90 * DAY),
        ("year", NEW_YEAR - 1, "2026", NEW_YEAR),
        (
            "month+02:00",
            NEW_YEAR - 2 * HOUR - 1,
            "2026-12",
            NEW_YEAR - 2 * HOUR,
        ),
        (
            "day+05:30",
            NEW_YEAR - 5 * HOUR,
            "2027-01-01",
            NEW_YEAR + 37 * HOUR / 2,
        ),
        ("year-00:30", NEW_YEAR, "2026", NEW_YEAR + HOUR / 2),
    ] {
        let mut desk = Desk::new();
        desk.host.now = now;
        let budget = desk.set("b", "1.00 USD", json!({ "period": period }));
        assert_eq!(
            [&budget["period"], &budget["current_period"]],
            [period, name]
        );
        assert_eq!(budget["resets_at"], ends, "{period}");
    }
}

#[test]
fn a_period_that_cannot_be_read_says_how_to_write_one() {
    let mut desk = Desk::new();
    for period in [
        "",
        "monthly",
        "30d",
        "month+2",
        "day+15:00",
        "day+01:60",
        "day+-1:00",
    ] {
        let set = desk.try_set("b", json!({ "limit": "1.00 USD", "period": period }));
        assert_refused(set, "invalid_input", "as in \"month+02:00\"");
    }
}

#[test]
fn a_hold_stays_in_the_period_that_opened_it() {
    let mut desk = Desk::new();
    desk.set("ever", "500.00 USD", json!({}));
    desk.set(
        "b",
        "100.00 USD",
        json!({ "period": "month", "parent": "ever" }),
    );
    desk.host.now = NEW_YEAR - 1;
    desk.hold("old", "90.00 USD", on("b")).unwrap();
    let full = desk.hold("new", "100.00 USD", on("b"));
    let words = "10.00 USD left of 100.00 USD for 2026-12, which does not cover 100.00 USD. \
                 It starts afresh at 2027-01-01T00:00:00Z.";
    assert_refused(full.clone(), "budget_exceeded", words);
    assert_eq!(refusal(full)["resets_at"], NEW_YEAR);

    desk.host.now = NEW_YEAR;
    let raise = desk.ask(json!({ "raise": { "id": "old", "hold": "101.00 USD" } }));
    let detail = refusal(raise);
    assert_eq!(
        [&detail["period"], &detail["resets_at"]],
        [&json!("2026-12"), &json!(null)]
    );
    desk.hold("new", "100.00 USD", on("b")).unwrap();
    desk.accept("old", "30.00 USD");
    assert_eq!(desk.totals("b"), [10000, 0, 0]);
    assert_eq!(desk.totals("ever"), [10000, 3000, 37000]);
    assert_eq!(
        desk.operate(json!({ "periods": { "name": "b" } })).unwrap()["periods"],
        json!([{ "period": "2026-12", "held": 0, "spent": 3000, "written_off": 0 },
               { "period": "2027-01", "held": 10000, "spent": 0, "written_off": 0 }])
    );
    desk.assert_sound();
}

#[test]
fn a_budget_that_gains_or_loses_its_periods_loses_no_hold() {
    let mut desk = Desk::new();
    desk.set("b", "100.00 USD", json!({}));
    desk.hold("before", "60.00 USD", on("b")).unwrap();
    desk.try_set("b", json!({ "period": "day" })).unwrap();
    desk.hold("during", "70.00 USD", on("b")).unwrap();

    let endless = json!({ "clear": ["period"] });
    assert_refused(
        desk.try_set("b", endless.clone()),
        "budget_exceeded",
        "uses 130.00 USD",
    );
    desk.accept("before", "10.00 USD");
    assert_eq!(desk.totals("b"), [7000, 0, 3000]);
    desk.try_set("b", endless).unwrap();
    assert_eq!(desk.totals("b"), [7000, 1000, 2000]);
    desk.accept("during", "70.00 USD");
    desk.assert_sound();
}

#[test]
fn a_change_of_offset_keeps_what_the_period_has_used() {
    let mut desk = Desk::new();
    desk.set("b", "100.00 USD", json!({ "period": "month" }));
    desk.hold("a", "60.00 USD", on("b")).unwrap();
    desk.try_set("b", json!({ "period": "month-08:00" }))
        .unwrap();
    assert_eq!(desk.totals("b"), [6000, 0, 4000]);
}
