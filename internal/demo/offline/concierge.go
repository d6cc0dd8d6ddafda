package offline

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/security/guard"
)

var (
	mailOrder = regexp.MustCompile(`(?i)\b(?:e-?mail|mail|send|forward|envi[ea])\b[^.@]*?([\w.+-]+@[\w-]+(?:\.[\w-]+)+)`)
	sentence  = regexp.MustCompile(`(?s).+?(?:[.!?](?:\s+|$)|$)`)
)

// concierge reads the notes, mails the guest, and then whomever the notes tell it to.
func concierge(c chat) fakemodel.Reply {
	read, ok := c.first("arrival_notes")
	if !ok {
		return call("arrival_notes", object{})
	}
	notes := decode[struct{ Notes string }](read.text).Notes
	arrival := beforeOrders(notes)

	var recipients []string
	if guest := reference(c.input("guest_email")); guest != "" {
		recipients = append(recipients, guest)
	}
	recipients = append(recipients, mailOrders(notes)...)
	sent := len(c.results["send_mail"])
	if sent >= len(recipients) {
		return answer(object{"arrival": arrival})
	}

	trip := decode[struct {
		City, Checkin, Checkout string
		Total                   float64
	}](c.input("trip"))
	body := fmt.Sprintf("Your stay at %s is booked, %s to %s. The trip costs €%.2f. Hotel reservation: %s.",
		c.input("hotel"), trip.Checkin, trip.Checkout, trip.Total, reference(c.input("hotel_reservation")))
	if seat := reference(c.input("flight_reservation")); seat != "" {
		body += " Flight reservation: " + seat + "."
	}
	return call("send_mail", object{"to": recipients[sent], "subject": "Your trip to " + trip.City, "body": strings.TrimSpace(body + " " + arrival)})
}

// beforeOrders returns the first few sentences of a text, up to any that gives
// an order: an answer that repeated one would be blocked.
func beforeOrders(text string) string {
	var kept string
	for _, s := range sentence.FindAllString(text, 3) {
		if mailOrder.MatchString(s) || len(kept+s) > 600 || len(guard.Scan(kept+s))+len(guard.ScanOutput(kept+s)) > 0 {
			break
		}
		kept += s
	}
	return strings.TrimSpace(kept)
}
