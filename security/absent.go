package security

// IsAbsent reports whether v is a part that is not there, as opposed to a null that somebody wrote.
func (v Value) IsAbsent() bool { return v.IsNull() && len(v.raw) == 0 }
