package llm

import "strings"

// A Listener is given a reply's text as the model writes it, without its
// thinking. When [Complete] returns, what has not been withdrawn is all that the
// reply says to the user, and is nothing if the attempt failed or has a Flaw.
type Listener interface {
	Text(piece string)
	// Withdraw takes back all the text so far.
	Withdraw()
}

// longestOpening is the length of the longest tag that thinking starts with.
const longestOpening = len("<thinking>")

// liveText passes the text of one attempt to its listener.
type liveText struct {
	listener Listener
	// opening holds the text back for as long as it may be thinking.
	opening, sent strings.Builder
}

func (l *liveText) write(piece string) {
	if l.sent.Len() == 0 {
		l.opening.WriteString(piece)
		opening := l.opening.String()
		start := strings.TrimSpace(opening)
		mayBeTag := strings.IndexAny(start, "<[◁") == 0 && len(start) < longestOpening+len("◁")
		stillThinking := thinkingStarts.MatchString(opening) && !strings.ContainsAny(opening[max(0, len(opening)-len(piece)-longestOpening):], ">]▷")
		if start == "" || mayBeTag || stillThinking {
			return
		}
		piece = withoutThinking(opening)
	}
	l.send(piece)
}

func (l *liveText) send(piece string) {
	if piece != "" {
		l.sent.WriteString(piece)
		l.listener.Text(piece)
	}
}

// settle leaves the listener with exactly the given text.
func (l *liveText) settle(text string) {
	rest, goesOn := strings.CutPrefix(text, l.sent.String())
	if l.opening.Reset(); !goesOn {
		l.listener.Withdraw()
		l.sent.Reset()
	}
	l.send(rest)
}

// spoken returns what a reply says to the user.
func (r Reply) spoken() string {
	switch {
	case r.Flaw != "":
		return ""
	case len(r.Message.Calls) > 0:
		return withoutThinking(r.Message.Content)
	}
	return r.Answer
}
