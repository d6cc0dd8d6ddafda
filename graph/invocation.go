package graph

import (
	"context"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// CallID returns, inside a tool or its compensation, the call's idempotency key.
// It is the same across retries, checkpoints and resumes.
func CallID(ctx context.Context) string { return spec.InvocationOf(ctx).ID }

// Raise labels, from inside a tool, the parts of its result at path higher:
// "mails.3.body", or "" for all of it. A malformed path raises the whole result.
func Raise(ctx context.Context, path string, integrity security.Integrity, confidentiality security.Confidentiality) {
	mark(ctx, path, spec.Mark{Label: security.NewLabel(integrity, confidentiality)})
}

// StoreUntrustedContent labels, from inside a tool, the parts of its result at
// path untrusted, and gives a model only references to them, even with hiding off.
func StoreUntrustedContent(ctx context.Context, path string) {
	mark(ctx, path, spec.Mark{Label: security.NewLabel(security.Untrusted, security.Public), Hidden: true})
}

func mark(ctx context.Context, path string, m spec.Mark) {
	m.Path, _ = security.ParsePath(path) // A malformed path becomes the empty one, which marks the whole result.
	spec.InvocationOf(ctx).Mark(m)
}
