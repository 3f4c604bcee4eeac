package demo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The made-up shop that the simulated models and customers share.

var products = []string{"rain jacket", "hiking boots", "wool socks", "daypack", "water filter", "camp stove", "tent", "sleeping bag"}

// goesWith is what a customer who looks at a product most wants next.
func goesWith(product string) string {
	return products[(slices.Index(products, product)+1)%len(products)]
}

func pick[T any](items []T) T { return items[rand.IntN(len(items))] }

// topic is a question that customers ask, with the shop's policy on it.
type topic struct {
	// keyword finds the topic in a question, and team is who takes its tickets.
	keyword, team, question string
	// answer has a place for the fact, or for the plausible mistake.
	answer, fact, mistake string
}

var topics = []topic{
	{"return", "returns", "How do I return a jacket that does not fit?", "Print the free label from your order page. You have %s to send it back.", "60 days", "two weeks"},
	{"refund", "billing", "When will my refund arrive?", "We pay it to the card that you used. It shows within %s of the parcel reaching us.", "5 working days", "24 hours"},
	{"shipping", "delivery", "Is shipping free?", "It is free on orders over %s. Below that it costs $5.", "$75", "$25"},
	{"express", "delivery", "Can I get express delivery for tomorrow?", "Yes, for $12. Order by %s on a working day.", "2 pm", "midnight"},
	{"cancel", "orders", "Can I still cancel the order that I just placed?", "Yes, from your order page. That works for %s after you pay.", "one hour", "three days"},
	{"warranty", "returns", "The zip of my tent broke. Is there a warranty?", "Tents are covered for %s. Send us a photo and we will repair or replace it.", "two years", "90 days"},
	{"address", "orders", "I gave the wrong address. Can you change it?", "You can change it on your order page. That works until the parcel is %s.", "packed", "delivered"},
	{"gift card", "billing", "Does my gift card expire?", "It is valid for %s. You can see its balance in your account.", "five years", "six months"},
	{"abroad", "delivery", "Do you deliver abroad?", "We deliver to %s. Duties are included in the price.", "Canada and the EU", "every country"},
	{"invoice", "billing", "Where can I find the invoice for my boots?", "It is a PDF under %s in your account. We also attach it to the dispatch email.", "Orders", "Settings"},
	{"price", "billing", "The price dropped after I paid. Do I get the difference?", "Yes, as store credit. Ask within %s of your order.", "14 days", "a year"},
	{"tracking", "delivery", "My tracking has not moved. Is the parcel lost?", "Scans can lag over a weekend. After %s without one we send a replacement.", "7 days", "48 hours"},
}

func topicOf(text string) (topic, bool) {
	text = strings.ToLower(text)
	for _, t := range topics {
		if strings.Contains(text, t.keyword) {
			return t, true
		}
	}
	return topic{}, false
}

// grade scores an answer from 0 to 1 by its text alone: is it right, and is it short?
func (t topic) grade(answer string) (score float64, reasoning string) {
	const patience = 25 // words
	if !strings.Contains(answer, t.fact) {
		return 0.1, fmt.Sprintf("The policy says %q, and the answer does not.", t.fact)
	}
	words := len(strings.Fields(answer))
	if words <= patience {
		return 0.95, fmt.Sprintf("Correct (%q) and to the point.", t.fact)
	}
	return max(0.5, 0.95-0.007*float64(words-patience)), fmt.Sprintf("Correct (%q), but buried in %d words.", t.fact, words)
}
