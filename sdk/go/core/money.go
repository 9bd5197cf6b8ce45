package core

// Money is an amount in the minor units of an ISO 4217 currency, or of a store's own unit, which
// comes with its decimals: "USDC/6".
type Money struct {
	MinorUnits int64  `json:"minor_units"`
	Currency   string `json:"currency"`
}

// ParseMoney reads "1250.00 USD". Text that could mean two amounts is refused with the reason.
func ParseMoney(text string) (Money, error) {
	return call[Money]("money.parse", arguments{"text": text})
}

// FormatMoney writes an amount as [ParseMoney] reads it.
func FormatMoney(amount Money) (string, error) {
	return call[string]("money.format", arguments{"amount": amount})
}
