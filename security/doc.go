// Package security decides, from labels, what may leave a run.
//
// The author of a graph needs only the levels ([Trusted], [Untrusted],
// [Public], [Private], [UserIdentity]), [Label] and [Mode]. The rest is the
// mechanism that the interpreter calls, kept here so that it can be audited in
// one sitting:
//
//   - A [Value] is JSON whose parts carry labels, and a [Taint] is a label with
//     the steps that raised it.
//   - [Judge] is the gate. Every way out of a run passes through it.
//   - A [Reader] shows a value to a model, with references in place of the parts
//     it must not see, and [Expand] puts those parts back into what it writes.
//
// Everything here is pure, and uses only the standard library.
package security
