package config

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

// setting is a key that belongs to the process, so that replicas which share a file can differ in it.
type setting struct{ key, usage string }

var settings = []setting{
	{"listen", "address of the traffic port"},
	{"admin.listen", "address of the admin port"},
	{"store.path", "folder of the embedded store"},
	{"store.redis", "Redis URL, used instead of the embedded store"},
	{"tick", "how often canaries are judged and bandits refreshed"},
	{"drain_timeout", "how long a stop waits for requests in flight"},
	{"log.level", "debug, info, warn or error"},
	{"log.format", "text or json"},
}

func (s setting) flag() string { return strings.NewReplacer(".", "-", "_", "-").Replace(s.key) }

func (s setting) variable() string {
	return "GATEWAY_" + strings.ToUpper(strings.ReplaceAll(s.key, ".", "_"))
}

// AddFlags declares a flag for each process setting.
func AddFlags(flags *pflag.FlagSet) {
	for _, s := range settings {
		flags.String(s.flag(), "", s.usage+" ($"+s.variable()+")")
	}
}

// override applies flags and variables. The file itself does not pass through
// viper, which would lose its lines, and the case and dots of its keys.
func (l *loader) override(f *File) {
	v := viper.New()
	for _, s := range settings {
		origin := s.variable()
		v.MustBindEnv(s.key, origin)
		if l.flags != nil && l.flags.Changed(s.flag()) {
			origin = "--" + s.flag()
			_ = v.BindPFlag(s.key, l.flags.Lookup(s.flag())) // fails only without a flag
		}
		if !v.IsSet(s.key) {
			continue
		}
		path := strings.Split(s.key, ".")
		l.settings[pathKey(path)] = origin
		target, field := lookUp(reflect.ValueOf(f).Elem(), path)
		l.decode(textNode(strings.ReplaceAll(v.GetString(s.key), "${", "$${")), target, field, path)
	}
	if v.IsSet("store.path") {
		var err error
		f.Store.Path, err = filepath.Abs(f.Store.Path) // as the shell that gave it would read it
		l.rejectIf([]string{"store", "path"}, err)
		if !v.IsSet("store.redis") {
			f.Store.Redis = ""
		}
	}
}

func lookUp(v reflect.Value, path []string) (reflect.Value, *field) {
	var found field
	for _, key := range path {
		fields := fieldsOf(v.Type())
		found = fields[slices.IndexFunc(fields, func(f field) bool { return f.key == key })]
		v = v.FieldByIndex(found.Index)
	}
	return v, &found
}
