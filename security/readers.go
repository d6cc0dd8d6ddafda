package security

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// MaxReaders is the most people that one set holds.
const MaxReaders = 64

// digestSize is the number of hexadecimal digits that stand for one reader.
const digestSize = 16

// Readers is a set of people. It holds keyed digests of their names, so that
// labels can go where names must not. The zero Readers names nobody in
// particular, which is not the same as [Nobody].
type Readers struct {
	// set is empty, or "+" and then the digests in ascending order.
	set string
}

// Nobody returns the empty set.
func Nobody() Readers { return Readers{"+"} }

// NewReaders returns the set of the given names, which are compared whole and
// exactly. Of more than [MaxReaders] it keeps only so many, and says so.
func NewReaders(key []byte, names ...string) (_ Readers, all bool) {
	digests := make([]string, len(names))
	for i, name := range names {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(name))
		digests[i] = hex.EncodeToString(mac.Sum(nil)[:digestSize/2])
	}
	return setOf(digests)
}

func setOf(digests []string) (_ Readers, all bool) {
	slices.Sort(digests)
	digests = slices.Compact(digests)
	return Readers{"+" + strings.Join(digests[:min(len(digests), MaxReaders)], "")}, len(digests) <= MaxReaders
}

// Named reports whether r is a set, which may be the empty one.
func (r Readers) Named() bool { return r.set != "" }

func (r Readers) digests(yield func(string) bool) {
	for i := 1; i < len(r.set); i += digestSize {
		if !yield(r.set[i : i+digestSize]) {
			return
		}
	}
}

func (r Readers) has(digest string) bool {
	for mine := range r.digests {
		if mine == digest {
			return true
		}
	}
	return false
}

func (r Readers) intersect(other Readers) Readers {
	if r == other {
		return r
	}
	both := Nobody()
	for digest := range r.digests {
		if other.has(digest) {
			both.set += digest
		}
	}
	return both
}

// MarshalJSON writes a list of digests, or null if r is not named.
func (r Readers) MarshalJSON() ([]byte, error) {
	if !r.Named() {
		return []byte("null"), nil
	}
	return json.Marshal(slices.AppendSeq([]string{}, r.digests))
}

// UnmarshalJSON reads what [Readers.MarshalJSON] writes, and nothing else.
func (r *Readers) UnmarshalJSON(data []byte) error {
	var digests []string
	if err := json.Unmarshal(data, &digests); err != nil || digests == nil {
		*r = Readers{}
		return err
	}
	malformed := func(d string) bool { return len(d) != digestSize || strings.Trim(d, "0123456789abcdef") != "" }
	if len(digests) > MaxReaders || slices.ContainsFunc(digests, malformed) {
		return fmt.Errorf("readers are at most %d digests of %d hexadecimal digits", MaxReaders, digestSize)
	}
	*r, _ = setOf(digests)
	return nil
}

// Readers returns who may read data with this label, if it names anybody.
func (l Label) Readers() Readers { return l.readers }

// WithReaders returns l for data that only r may read, which is at least private.
// With the zero Readers it returns l's levels alone.
func (l Label) WithReaders(r Readers) Label {
	if l.readers = r; r.Named() {
		l.confidentiality = max(l.confidentiality, Private)
	}
	return l
}

// ReadableBy reports whether there is an audience, and l names each of them as a reader.
func (l Label) ReadableBy(audience Readers) bool {
	for digest := range audience.digests {
		if !l.readers.has(digest) {
			return false
		}
	}
	return len(audience.set) > len(Nobody().set)
}

// joinReaders returns those who may read both. Anybody may read what is public,
// and beside named readers nobody may read what is not and names none.
func joinReaders(a, b Label) Readers {
	switch {
	case a.confidentiality == Public:
		return b.readers
	case b.confidentiality == Public:
		return a.readers
	}
	return a.readers.intersect(b.readers)
}

// Restrict names the readers of each part at path, as [Value.Mark] finds them.
// They say who the part's own level is for, so a source does this before it
// joins in any other label. Readers that a part has already can only shrink.
func (v Value) Restrict(path Path, at Hop, readers func(part Value) Readers) Value {
	return v.update(path, Taint{}, func(part Value, around Taint, found bool) Value {
		r := Nobody() // A text in place of the part's container may hold its other parts too.
		if found {
			r = readers(part.Raise(around))
		}
		if part.own.label.confidentiality == Public {
			part = part.Raise(Source(NewLabel(Trusted, Private), at))
		}
		return part.restrict(r)
	})
}

func (v Value) restrict(r Readers) Value {
	if l := v.own.label; l.readers.Named() {
		v.own.label.readers = l.readers.intersect(r)
	} else if l.confidentiality != Public {
		v.own.label.readers = r
	}
	return v.rebuild(func(_ string, part Value) Value { return part.restrict(r) })
}
