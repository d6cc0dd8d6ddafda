package graph

// Acknowledge accepts warnings of weir check, by the ids that it prints, such as
// "steerable:orders". It then shows them only with --details. No run changes.
func Acknowledge(ids ...string) Option {
	return option(func(b *builder) { b.Acknowledged = append(b.Acknowledged, ids...) })
}
