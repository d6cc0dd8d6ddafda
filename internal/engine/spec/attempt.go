package spec

// NotAttemptedError is a tool's error which says that the call was turned away
// before it began, and will be until a person mends something. The call stalls.
type NotAttemptedError struct {
	// Reason goes into history, so it must be in Weir's own words.
	Reason string
}

func (e *NotAttemptedError) Error() string { return e.Reason }
