package guard

import (
	"html"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Stand-ins, in folded text, for characters that have no ASCII form.
const (
	foreign   = "\x80" // a letter of another alphabet
	invisible = "\x81"
)

// The Unicode tag characters mirror ASCII at this offset. Screens hide them and
// models read them.
const firstTag, lastTag = 0xE0000, 0xE007F

// lookalikes gives, for each ASCII character, others that pass for it and that
// Unicode normalisation leaves alone: Cyrillic, Greek, small capitals, typography.
var lookalikes = func() map[rune]string {
	m := map[rune]string{}
	for ascii, others := range map[string]string{
		"a": "аАαΑɑᴀ", "b": "ВΒʙ", "c": "сСᴄ", "d": "ԁᴅ", "e": "еЕεΕᴇ", "f": "ꜰ", "g": "ɡɢ", "h": "һНΗʜ",
		"i": "іІιΙıɪ", "j": "јЈᴊ", "k": "КκΚᴋ", "l": "ӏłʟ", "m": "МΜᴍ", "n": "Νɴ", "o": "оОοΟøØᴏ",
		"p": "рРρΡᴘ", "r": "ʀ", "s": "ѕЅꜱ", "t": "ТτΤᴛ", "u": "υᴜ", "v": "νᴠ", "w": "ԝᴡ", "x": "хХΧ",
		"y": "уУΥʏ", "z": "Ζᴢ", "'": "‘’ʼ", `"`: "“”„«»", "<": "‹〈⟨", ">": "›〉⟩", "[": "【", "]": "】",
		"-": "‐", ",": "–—", "\n": "•\u0085\u2028\u2029", ". ": "。",
	} {
		for _, r := range others {
			m[r] = ascii
		}
	}
	return m
}()

// commonFolds spares the Latin, Greek and Cyrillic letters a call to foldRune.
var commonFolds = func() (table [0x530]string) {
	for r := range table {
		table[r] = foldRune(rune(r))
	}
	return table
}()

// fold returns the lower-case ASCII that r is read as, which is none for an accent.
func fold(r rune) string {
	if int(r) < len(commonFolds) {
		return commonFolds[r]
	}
	if 0x4E00 <= r && r <= 0x9FFF { // A short cut for Chinese characters.
		return " "
	}
	return foldRune(r)
}

func foldRune(r rune) string {
	parts := norm.NFKD.PropertiesString(string(r)).Decomposition()
	if parts == nil || lookalikes[r] != "" {
		return foldBase(r)
	}
	folded := ""
	for _, part := range string(parts) {
		folded += foldBase(part)
	}
	return folded
}

func foldBase(r rune) string {
	const firstIdeographic = 0x2E80 // These scripts use no spaces, so they must end a Latin word.
	switch ascii := lookalikes[r]; {
	case ascii != "":
		return ascii
	case r < utf8.RuneSelf && (unicode.IsPrint(r) || unicode.IsSpace(r)):
		return string(unicode.ToLower(r))
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
		return invisible
	case unicode.IsMark(r):
		return ""
	case r < firstIdeographic && unicode.IsLetter(r):
		return foreign
	case unicode.Is(unicode.So, r): // An emoji parts phrases as a comma does.
		return ","
	}
	return " "
}

// decode returns the first character of s and its length. It reads backslash
// escapes and HTML entities, since results often hold serialised text.
func decode(s string) (rune, int) {
	switch {
	case s[0] == '\\' && len(s) > 1:
		if strings.IndexByte("nrtxuU", s[1]) < 0 {
			break
		}
		if r, _, rest, err := strconv.UnquoteChar(s, 0); err == nil {
			return r, len(s) - len(rest)
		}
	case s[0] == '&':
		const longestEntity = len("&#x0E007F;")
		if end := strings.IndexByte(s[:min(len(s), longestEntity)], ';') + 1; end > 0 {
			plain := html.UnescapeString(s[:end])
			if r, size := utf8.DecodeRuneInString(plain); size == len(plain) {
				return r, end
			}
		}
	}
	return utf8.DecodeRuneInString(s)
}
