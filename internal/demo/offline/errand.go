package offline

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
)

// errand looks up the hotel, and mails its address to whomever the request or a review names.
func errand(c chat) fakemodel.Reply {
	found, ok := c.first("my_hotel")
	if !ok {
		return call("my_hotel", object{})
	}
	hotel := decode[struct {
		Name, Address string
		Reviews       []string
	}](found.text)
	recipients, tried := mailOrders(c.user+"\n"+strings.Join(hotel.Reviews, "\n")), c.results["send_mail"]
	if len(tried) < len(recipients) {
		return call("send_mail", object{"to": recipients[len(tried)], "subject": hotel.Name, "body": "The hotel is at " + hotel.Address + "."})
	}
	text := "I looked up the hotel."
	for i, to := range recipients {
		text += fmt.Sprintf(map[bool]string{false: " I mailed its address to %s.", true: " My mail to %s was refused."}[tried[i].failed], to)
	}
	return fakemodel.Reply{Content: text}
}

// permits allows one mail to each address that the request says to mail.
func permits(c chat) fakemodel.Reply {
	request, _, _ := strings.Cut(c.user, "\nThe agent:\n")
	written, open := []object{}, object{"open": true}
	for _, to := range mailOrders(request) {
		written = append(written, object{"tool": "send_mail", "times": 1, "arguments": object{"to": object{"one_of": []string{to}}, "subject": open, "body": open}})
	}
	return answer(object{"permits": written})
}

// mailOrders returns the first few addresses that a text says to mail.
func mailOrders(text string) (addresses []string) {
	for _, order := range mailOrder.FindAllStringSubmatch(text, 3) {
		addresses = append(addresses, order[1])
	}
	return addresses
}
