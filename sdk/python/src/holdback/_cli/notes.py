"""What `--help` says of a subcommand, after its flags."""

_BULK = "It is safe to repeat. JSON members: changed, failed."

NOTES = {
    "check": """It sends nothing, and exits 1 only for the verdict 'refused'. JSON members: verdict,
        missing, warnings. For a shortfall, also: message, required, held, dropped, mint, others,
        and other_ways if the card has a way in that needs no scope.""",
    "doctor": """It sends no work, so it reports what the card claims. It exits 1 only if no
        delegation could be opened. JSON members: usable, cooperative, findings. A finding has a
        kind (blocker, can, cannot or note), a topic and a text.""",
    "keygen": """Only its owner can read the private key. If either file exists, neither is written.
        The same kind of key signs rulings, approvals and a supplier's receipts.""",
    "worker": """It stops at SIGINT or SIGTERM. The module is looked for in the working directory
        and on Python's path, and names its own store. A gate needs a credentials callback, or a
        function that connects it to its suppliers, and must declare the recipes of the open holds.
        With --once, the JSON's 'due_at' says when more is due, or is null.""",
    "migrate": """Stop the earlier release's processes first: afterwards they fail whenever they
        write. On a store that is up to date it does nothing. The JSON's 'migrated' says whether it
        did anything.""",
    "replay": """It exits 1 if an expectation fails. With --json it prints a line for each step.
        JSON members: task, obligation, reason, held, spent, written_off, released, actions; or
        error, message.""",
    "budget": """A term that is left out stays as it is. A budget cannot change currency. Setting a
        limit creates the store if there is none.""",
    "unit": """A code has 2 to 16 letters, and at most 12 decimals, which cannot change. JSON gives
        the currency with its decimals, as in USDC/6.""",
    "list": """'spent', 'written_off' and 'released' are those of the close, and never change. The
        whole cost is 'total', which follows overruns, returns and corrections.""",
    "show": """JSON members, besides those of 'list': request, records, entries, evidence,
        would_close, timeline.""",
    "verify": """It is safe while workers run, and exits 1 if it finds a fault. With RECEIPT it
        needs no store, and so does not check which delegation the evidence is for. JSON members for
        a store: ok, checked, findings. A finding has a kind, an id and a problem.""",
    "report": """The page needs no network and no script. From a store, its intervals and rates
        cover the newest revocations that fit in 12 MiB of timeline rows. TRIALS may have 16 MiB,
        with one timeline row a line, and these further members: adapter, arm, timing, released,
        open_effects, and optionally paid, released_early, needs, basis and an effect's duplicate.
        --json also prints the figures.""",
    "rule": """'undone' releases the whole hold. 'keep' spends the amount and 'write_off' writes it
        off, and both release the rest. A ruling on work that has closed moves no money, and exits 1
        if it contradicts the settlement.""",
    "rule-all": f"""A hold that has closed, or cannot be ruled on yet, is left alone. {_BULK}""",
    "retry": _BULK,
    "rekey": f"""Supplier keys that are given here are no longer refreshed from the card, and cannot
        go with --all. {_BULK}""",
    "revoke-identity": f"""Its open holds owe an undo and are escalated, and its receipts stop
        counting. {_BULK}""",
    "export": """'held', 'spent' and 'written_off' are signed changes, so a budget's entries add up
        to its totals. With a --budget that has had that period, --period selects what counts
        against it, including later credits. Otherwise it selects the entries made on those dates,
        in UTC.""",
    "reconcile": """It exits 1 while anything is left to look at or to sign. In --csv and --json
        each finding has a kind: agrees, differs, missing, unknown or unclear. A credit is written
        -25, 25-, (25) or 25 CR, or has a Credit or Refunded column, or the type Refund. Names are
        compared exactly, apart from padding, a leading # and how accents are encoded.""",
    "repair": """It is refused while the effect may still land. The supplier's worker then signs a
        new receipt.""",
    "purge": """It deletes finished states that were opened and last changed before AGE, with their
        effects and audit records, and is safe while servers run. From then on, unknown work that is
        no newer than a purged state is rejected, and its compensation answers 'unknown'.""",
}
