package config

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchLoadsWhatHasChangedAndStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Chdir(t.TempDir())
		write := func(name, text string) {
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		const head = "backends: {b: {url: 'http://h'}}\n"
		const whole = head + "templates: [{name: t, version: 1, file: prompt.txt}]\n"
		write("config.yaml", whole)
		write("prompt.txt", "one")
		w := &Watcher{Path: filepath.Join(".", "config.yaml"), Every: time.Second}
		if _, err := w.Load(); err != nil {
			t.Fatal(err)
		}

		loads, signals := make(chan string, 100), make(chan os.Signal, 1)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go w.Watch(ctx, signals, func(f *File, err error) {
			switch {
			case err != nil:
				loads <- "refused"
			case len(f.Templates) == 0:
				loads <- "half a file"
			default:
				loads <- f.Templates[0].Text
			}
		})
		after := func(what string, looks time.Duration, want ...string) {
			t.Helper()
			time.Sleep(looks * time.Second)
			synctest.Wait()
			var got []string
			for len(loads) > 0 {
				got = append(got, <-loads)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("after %s: loaded %q, want %q", what, got, want)
			}
		}

		after("no change", 5)
		write("config.yaml", head)
		after("half a write", 1)
		write("config.yaml", whole+"tick: 2s\n")
		after("the whole write", 5, "one")
		write("prompt.txt", "two")
		after("a change of the template's file", 5, "two")
		if err := os.Remove("prompt.txt"); err != nil {
			t.Fatal(err)
		}
		after("its removal", 5, "refused")
		write("prompt.txt", "three")
		after("its return", 5, "three")
		signals <- os.Interrupt
		after("a signal", 0, "three")
	})
}
