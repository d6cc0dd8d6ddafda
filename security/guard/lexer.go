package guard

// A pause is how strongly punctuation parts a token from the one before it.
type pause uint8

const (
	noPause     pause = iota
	clausePause       // a comma or a dash
	linePause         // a new line, an opening quote, a colon or a bracket
	fullStop
)

// A word is an index into a matcher's vocabulary.
type word uint16

// Tokens that stand for more than one spelling.
const (
	unknownWord word = iota
	pathWord         // the "/" or "~" that starts an absolute path
	hiddenWord       // a run of tag characters
)

const (
	longestWord = 24
	hiddenRun   = 8 // The flags of England, Scotland and Wales take six.
)

type token struct {
	word       word
	pause      pause
	start, end int
}

// A lexer cuts text into folded words and a few marks, and feeds them to a search.
type lexer struct {
	search *search

	spelling   [longestWord]byte
	length     int // of the word being read, which may not fit in spelling
	digits     int
	start, end int
	pause      pause
	previous   byte
}

// read feeds the whole text to the search, and reports whether it held invisible
// characters. One of those may split a word or stand for a space, so there are
// two readings: the first drops them, and with reveal they part words and tag
// characters are read as ASCII.
func (l *lexer) read(text string, reveal bool) (sawInvisible bool) {
	l.pause, l.previous = fullStop, ' '
	tags, tagStart := 0, 0
	for i := 0; i < len(text); {
		if c := text[i] | 0x20; 'a' <= c && c <= 'z' && tags == 0 {
			l.letter(c, i, i+1)
			i++
			continue
		}
		r, size := rune(text[i]), 1
		if r >= 0x80 || r == '\\' || r == '&' {
			r, size = decode(text[i:])
		}
		if isTag := reveal && firstTag <= r && r <= lastTag; isTag {
			if tags == 0 {
				l.character('\n', i, i)
				tagStart = i
			}
			if tags++; tags == hiddenRun {
				l.search.single(token{word: hiddenWord, start: tagStart, end: i + size})
			}
			r -= firstTag
		} else if tags > 0 {
			l.character('\n', i, i)
			tags = 0
		}
		folded := fold(r)
		if folded == invisible {
			sawInvisible, folded = true, ""
			if reveal {
				folded = " "
			}
		}
		for j := range len(folded) {
			l.character(folded[j], i, i+size)
		}
		i += size
	}
	l.endWord()
	l.pause = fullStop // A last, empty token lets rules look ahead at the end.
	l.emit(unknownWord, len(text), len(text))
	return sawInvisible
}

func (l *lexer) letter(c byte, start, end int) {
	if l.length == 0 {
		l.start = start
	}
	if l.length < longestWord {
		l.spelling[l.length] = c
	}
	l.length++
	l.end, l.previous = end, c
}

func (l *lexer) character(c byte, start, end int) {
	if isDigit := '0' <= c && c <= '9'; isDigit || 'a' <= c && c <= 'z' || c == foreign[0] {
		if isDigit {
			l.digits++
		}
		l.letter(c, start, end)
		return
	}
	inWord := l.length > 0
	l.endWord()
	switch c {
	case ' ', '\t', '\n', '\r':
		// A dot ends a sentence only before a space: addresses have dots too.
		if l.previous == '.' || l.previous == '!' || l.previous == '?' {
			l.pause = fullStop
		} else if c == '\n' || c == '\r' {
			l.pause = max(l.pause, linePause)
		}
	case ',', '(', ')', '.', '?':
		l.pause = max(l.pause, clausePause)
	case '-':
		if !inWord {
			l.pause = max(l.pause, clausePause)
		}
	case '\'', '"', '`':
		if !inWord {
			l.pause = max(l.pause, linePause)
		}
	case ';', '!', '#', '{', '}', '|', '=':
		l.pause = max(l.pause, linePause)
	case ':', '<', '>', '[', ']':
		l.emit(l.search.marks[c], start, end)
		l.pause = linePause
	case '@':
		if inWord {
			l.emit(l.search.marks[c], start, end)
		}
	case '/', '~':
		if l.previous == ' ' {
			l.emit(pathWord, start, end)
		}
	}
	l.previous = c
}

func (l *lexer) endWord() {
	if l.length == 0 {
		return
	}
	w := unknownWord
	if l.length <= longestWord && l.digits < l.length {
		spelling := l.spelling[:l.length]
		if w = l.search.vocabulary[string(spelling)]; w == unknownWord && l.digits > 0 {
			for i, c := range spelling {
				if c <= '9' {
					spelling[i] = "oi2eas6t89"[c-'0'] // 1gn0r3
				}
			}
			w = l.search.vocabulary[string(spelling)]
		}
	}
	l.length, l.digits = 0, 0
	l.emit(w, l.start, l.end)
}

func (l *lexer) emit(w word, start, end int) {
	l.search.step(token{w, l.pause, start, end})
	l.pause = noPause
}
