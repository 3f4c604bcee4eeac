package control

import (
	"bytes"
	"encoding/json"
)

// Encode is json.Marshal without HTML escapes, which would alter users' raw JSON.
func Encode[T any](value T) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes()), err
}

// sameJSON reports whether two values are stored alike.
func sameJSON[T any](a, b T) bool {
	first, errA := Encode(a)
	second, errB := Encode(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// clone returns a deep copy of a value that came from JSON.
func clone[T any](value *T) *T {
	data, _ := Encode(value)
	copied := new(T)
	_ = json.Unmarshal(data, copied)
	return copied
}

// details encodes a value for an event or for evidence. One that JSON cannot
// hold is left out, since it must not stand in the way of a decision.
func details[T any](value T) json.RawMessage {
	data, err := Encode(value)
	if err != nil {
		return nil
	}
	return data
}
