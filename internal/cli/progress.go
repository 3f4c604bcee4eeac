package cli

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const progressEvery = 100 * time.Millisecond

// progressBar redraws one line in a terminal. To a log it writes a line now and then.
type progressBar struct {
	w        io.Writer
	terminal bool
	logged   time.Time
}

func newProgressBar(w io.Writer) *progressBar {
	return &progressBar{w: w, terminal: isTerminal(w), logged: time.Now()}
}

func (b *progressBar) show(finished, total int) {
	const width, logEvery = 30, 5 * time.Second
	filled := width * finished / max(total, 1)
	line := fmt.Sprintf("[%s%s] %d/%d scenarios", strings.Repeat("#", filled), strings.Repeat("-", width-filled), finished, total)
	if b.terminal {
		fmt.Fprint(b.w, "\r", line)
	} else if time.Since(b.logged) >= logEvery {
		b.logged = time.Now()
		fmt.Fprintln(b.w, line)
	}
}

func (b *progressBar) clear() {
	if b.terminal {
		fmt.Fprint(b.w, "\r\x1b[K")
	}
}
