package app

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/turnout-gateway/turnout/internal/config"
)

// Reload puts a checked file into force without failing a request. If it
// returns an error, which it has logged, nothing has changed.
func (a *App) Reload(file *config.File) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return errors.New("the gateway has stopped")
	}
	next, waiting := keepFixed(a.file, file)
	err := checkExposure(next, file)
	if err == nil {
		err = a.apply(next)
	}
	if err != nil {
		a.ReloadFailed(err)
		return err
	}
	a.file = next
	a.control.NoteReload(nil)
	a.log.Info("reloaded the file", "splits", len(next.Splits))
	if len(waiting) > 0 {
		a.log.Warn("these settings change only with a restart", "settings", strings.Join(waiting, ", "))
	}
	return nil
}

// ReloadFailed reports a file that was refused, in the log, the status and the metrics.
func (a *App) ReloadFailed(err error) {
	a.control.NoteReload(err)
	a.log.Error("the file was refused, and the gateway runs on as it was", "error", err)
}

// checkExposure refuses a file that is safe only at its own addresses, which
// the ports do not take until a restart.
func checkExposure(next, written *config.File) error {
	const refusal = "%s stays off loopback until a restart, so it still needs %s"
	if !config.IsLoopback(next.Admin.Listen) && len(next.Admin.Tokens) == 0 {
		return fmt.Errorf(refusal, "the admin port", "admin.tokens")
	}
	if !config.IsLoopback(next.Listen) && config.IsLoopback(written.Listen) && len(next.ClientKeys) == 0 && !next.AllowAnonymous {
		return fmt.Errorf(refusal, "the traffic port", "client_keys or allow_anonymous")
	}
	return nil
}

func (a *App) apply(file *config.File) error {
	trafficCertificate, trafficErr := loadCertificate(file.TLS)
	adminCertificate, adminErr := loadCertificate(file.Admin.TLS)
	if err := errors.Join(trafficErr, adminErr); err != nil {
		return err
	}
	if err := a.control.Reload(context.Background(), file); err != nil {
		return err
	}
	a.admin.Reload(file)
	a.trafficPort.certificate.Store(trafficCertificate)
	a.adminPort.certificate.Store(adminCertificate)
	a.setLevel(file.Log)
	return nil
}

// keepFixed returns file with the running values of the settings that need a
// restart, and the keys of those that differed.
func keepFixed(running, file *config.File) (*config.File, []string) {
	next := *file
	var waiting []string
	keep(&waiting, "listen", &next.Listen, running.Listen)
	keep(&waiting, "admin.listen", &next.Admin.Listen, running.Admin.Listen)
	keep(&waiting, "store", &next.Store, running.Store)
	keep(&waiting, "log.format", &next.Log.Format, running.Log.Format)
	if (next.TLS == nil) != (running.TLS == nil) {
		keep(&waiting, "tls", &next.TLS, running.TLS)
	}
	if (next.Admin.TLS == nil) != (running.Admin.TLS == nil) {
		keep(&waiting, "admin.tls", &next.Admin.TLS, running.Admin.TLS)
	}
	return &next, waiting
}

func keep[T comparable](waiting *[]string, key string, setting *T, running T) {
	if *setting != running {
		*setting, *waiting = running, append(*waiting, key)
	}
}
