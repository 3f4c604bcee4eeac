package app

import (
	"log/slog"
	"os"

	"github.com/turnout-gateway/turnout/internal/config"
)

func newLog(settings config.Log, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if settings.Format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (a *App) setLevel(settings config.Log) {
	_ = a.level.UnmarshalText([]byte(settings.Level)) // a checked file names one of slog's levels
}
