package config

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/turnout-gateway/turnout/internal/split"
)

// percentExponent lists the keys that may be written as "5%", with the power
// of ten that turns the percentage into the key's own unit.
var percentExponent = map[string]string{
	"stages": "", "start": "",
	"weight": "e-2", "shadow": "e-2", "sample": "e-2", "epsilon": "e-2",
	"error_rate_delta": "e-2", "reward_delta": "e-2",
	"confidence_level": "e-2", "minimum_detectable_effect": "e-2",
}

var decimal = regexp.MustCompile(`^[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func setScalar(v reflect.Value, f *field, text string) error {
	switch v.Kind() {
	case reflect.Bool:
		value, err := parseBool(text)
		v.SetBool(value)
		return err
	case reflect.Float64:
		value, err := parseNumber(text, f.key)
		v.SetFloat(value)
		return err
	case reflect.Int, reflect.Int64:
		value, err := parseNumber(text, f.key)
		if err == nil && (value != math.Trunc(value) || math.Abs(value) > 1e15) {
			return fmt.Errorf("%q is not a whole number of at most 15 digits", text)
		}
		v.SetInt(int64(value))
		return err
	}
	if len(f.choices) > 0 {
		choice := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(text)))
		if !slices.Contains(f.choices, choice) {
			v.SetString(split.Nearest(choice, f.choices)) // spares the user follow-on mistakes
			if f.key == "role" {                          // it may have changed places with the token
				return fmt.Errorf("unknown role: %s", split.Hint(choice, f.choices))
			}
			return fmt.Errorf("unknown value %q: %s", text, split.Hint(choice, f.choices))
		}
		text = choice
	}
	// Only in prose does surrounding space mean anything. Elsewhere it is a
	// slip, or the line end of a file that a variable was read from.
	if !slices.Contains([]string{"system_prompt", "text", "rubric", "description"}, f.key) {
		text = strings.TrimSpace(text)
	}
	v.SetString(text)
	return nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseNumber(text, key string) (float64, error) {
	digits := strings.TrimSpace(text)
	if exponent, allowed := percentExponent[key]; allowed && strings.HasSuffix(digits, "%") {
		digits = strings.TrimSpace(strings.TrimSuffix(digits, "%")) + exponent
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(digits, "_", ""), 64)
	if err != nil || !decimal.MatchString(digits) {
		return 0, fmt.Errorf("%q is not a number: write digits with a decimal point and no unit, as in 1200 or 0.5", text)
	}
	return value, nil
}
