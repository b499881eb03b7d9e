package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/outboxrouter/outbox-router/e2e/workload"
)

// The page is loaded once, so every change that the test sees is one that the page fetched itself.
func TestPageShowsWhatIsWrongInChromium(t *testing.T) {
	t.Parallel()
	chromium := program(t, "chromium")
	f := startPipeline(t, "")
	router := f.startRouter()
	page := openPage(f, chromium, router.URL)

	f.commitOrders(orders(500)...)
	page.awaitText("#headline h2", "Every stage is healthy.")
	page.expect("the stages to run from left to right", `
		[...document.querySelectorAll(".pipeline > li")].sort((a, b) => a.offsetLeft - b.offsetLeft || -1).map(li => li.id).join() ==
			"database,slot,connector,raw_topic,router,topics,dead_letters"`)
	page.inspect("healthy")

	f.commit(workload.NewRow(workload.OrdersTopic, "<img src=x>", `{"card": "secret-payload"}`))
	page.awaitText("#dead_letters .state", "1 open")
	f.stopConnector()
	page.awaitText("#headline", "The connector is stopped")
	page.awaitText("#headline .next", "/connectors/"+f.Name+"/resume")
	page.awaitText(".others", "1 event could not be delivered.")
	page.expect("the title to name the stage", `document.title.startsWith("Connector: stopped")`)
	page.expect("no payload or key", `!/secret-payload|src=.?x/.test(document.documentElement.outerHTML)`)
	page.expect("nothing from elsewhere", `performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin + "/"))`)
	page.expect("nothing that its own policy forbids", `(() => {
		const reports = new ReportingObserver(() => {}, {types: ["csp-violation"], buffered: true});
		reports.observe();
		return reports.takeRecords().length == 0;
	})()`)
	page.expect("its policy to stop an inline script", `(() => {
		document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"}));
		return !window.ran;
	})()`)
	page.inspect("stopped")

	router.Kill()
	page.awaitText("body", "This router does not answer.")
	page.expect("the old verdict to be hidden", `!document.getElementById("headline").checkVisibility()`)
	page.inspect("stale")
}

type browserPage struct {
	*fixture
	tab context.Context
}

func openPage(f *fixture, chromium, url string) browserPage {
	f.t.Helper()
	browser, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(f.t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	f.t.Cleanup(closeBrowser)
	tab, closeTab := chromedp.NewContext(browser)
	f.t.Cleanup(closeTab)
	check(f.t, chromedp.Do(tab, chromedp.EmulateViewport(1360, 600), chromedp.Navigate(url)))
	return browserPage{f, tab}
}

func (p browserPage) awaitText(selector, want string) {
	p.t.Helper()
	p.eventually(fmt.Sprintf("%s to say %q", selector, want), func() error {
		text, err := chromedp.Run(p.tab, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector)))
		if err == nil && !strings.Contains(text, want) {
			return errors.New("it says: " + text)
		}
		return err
	})
}

func (p browserPage) expect(what, script string) {
	p.t.Helper()
	if holds, err := chromedp.Run(p.tab, chromedp.Evaluate[bool](script)); err != nil || !holds {
		p.t.Errorf("expected %s (error: %v)", what, err)
	}
}

// inspect checks the page in light and dark, narrow and wide. If $SCREENSHOTS names a folder, it saves each there.
func (p browserPage) inspect(name string) {
	p.t.Helper()
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(p.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		check(p.t, err)
		p.expect("a "+scheme+" background", fmt.Sprintf(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] > 128 == %t`, scheme == "light"))
		for _, width := range []int64{360, 800, 1360} {
			check(p.t, chromedp.Do(p.tab, chromedp.EmulateViewport(width, 600)))
			p.expect(fmt.Sprintf("the %s page to fit %d pixels", name, width), `document.documentElement.scrollWidth <= innerWidth`)
			if dir := os.Getenv("SCREENSHOTS"); dir != "" {
				png, err := chromedp.Run(p.tab, chromedp.FullScreenshot(100))
				check(p.t, err)
				check(p.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%s-%d.png", name, scheme, width)), png, 0o600))
			}
		}
	}
}
