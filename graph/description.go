package graph

// Description says what the graph does, for other agents. Anybody can read it in the graph's A2A card.
func Description(text string) Option { return option(func(b *builder) { b.Description = text }) }
