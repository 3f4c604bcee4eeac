package sticky

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"testing"

	"github.com/turnout-gateway/turnout/internal/split"
)

// A change to either pin would move or orphan every stored entity.
func TestPinnedKeysAndClaims(t *testing.T) {
	var pins struct {
		Keys []struct {
			Salt        uint64
			Entity, Key string
		}
		Claims []struct {
			Claim
			Encoded string
		}
	}
	data, err := os.ReadFile("testdata/claims.json")
	must(t, err)
	must(t, json.Unmarshal(data, &pins))
	if len(pins.Keys) == 0 || len(pins.Claims) == 0 {
		t.Fatal("nothing is pinned")
	}
	for _, pin := range pins.Keys {
		if got := fmt.Sprintf("%x", keyOf(pin.Salt, []byte(pin.Entity))); got != pin.Key {
			t.Errorf("the key of %q is %s, want %s", pin.Entity, got, pin.Key)
		}
	}
	for _, pin := range pins.Claims {
		encoded := encode(pin.Claim)
		if got := hex.EncodeToString(encoded); got != pin.Encoded || !reflect.DeepEqual(decode(encoded), pin.Claim) {
			t.Errorf("%v is written as %s, want %s, and reads back as %v", pin.Odds, got, pin.Encoded, decode(encoded).Odds)
		}
	}
}

func TestProbabilitiesReadBack(t *testing.T) {
	readBack := func(p float64) float64 {
		return decode(encode(Claim{"a", &split.Odds{Variants: []string{"a"}, P: []float64{p}}})).Odds.Of("a")
	}
	for _, total := range []float64{1, 3, 7, 50, 100, 101, 1000, 10_000} {
		for weight := 0.0; weight <= total; weight++ {
			if p := weight / total; readBack(p) != p {
				t.Fatalf("%v reads back as %v", p, readBack(p))
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		p := math.Pow(10, -12*random.Float64())
		if got := readBack(p); math.Abs(got-p) > 1e-10*p {
			t.Fatalf("%v reads back as %v", p, got)
		}
	}
}

func TestFiftyVariantsAreCompact(t *testing.T) {
	many := &split.Odds{}
	for i := range 50 {
		many.Variants, many.P = append(many.Variants, fmt.Sprintf("prompt-variant-%02d", i)), append(many.P, 0.02)
	}
	claim := Claim{many.Variants[37], many}
	if encoded := encode(claim); len(encoded) > 180 || !reflect.DeepEqual(decode(encoded), claim) {
		t.Errorf("%d bytes read back as %v", len(encoded), decode(encoded))
	}
}

func FuzzDecode(f *testing.F) {
	whole := encode(Claim{"b", odds})
	for end := range len(whole) + 1 {
		f.Add(whole[:end])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		claim := decode(data)
		if again := decode(encode(claim)); again.Variant != claim.Variant || math.Abs(again.Odds.Of(claim.Variant)-claim.Odds.Of(claim.Variant)) > 1e-9 {
			t.Errorf("%v became %v", claim, again)
		}
	})
}
