package rehearse

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// firstLine is when output that is no terminal first hears of a run. Each later line comes at twice the time,
// or a fifth of the run later if that is sooner, so even a long run has few.
const firstLine = 2 * time.Second

// newProgress shows how far a run of the given length has come: as a bar on a terminal, and elsewhere as plain lines.
// A failed write must not stop the run, and is ignored.
func newProgress(out io.Writer, length time.Duration) (show func(elapsed time.Duration, status string), finish func()) {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		bar := progressbar.NewOptions64(int64(length.Seconds()),
			progressbar.OptionSetWriter(out), progressbar.OptionSetWidth(24), progressbar.OptionThrottle(time.Second),
			progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish())
		return func(elapsed time.Duration, status string) {
			bar.Describe(status)
			_ = bar.Set64(int64(min(elapsed, length-time.Second).Seconds()))
		}, func() { _ = bar.Finish() }
	}
	next := firstLine
	return func(elapsed time.Duration, status string) {
		if elapsed >= next && elapsed < length { // a crowd may take a moment more to stop
			elapsed = elapsed.Truncate(time.Second)
			next = elapsed + min(elapsed, max(length/5, firstLine))
			fmt.Fprintf(out, "%v of %v: %s\n", elapsed, length, status)
		}
	}, func() {}
}
