//go:build linux

package rig

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// Build builds bawab as it is released, into dir, and returns its path.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "bawab")
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "github.com/bawab/bawab/cmd/bawab")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build bawab: %w\n%s", err, out)
	}
	return binary, nil
}

// Settings are the variables of a gateway that listens at address and delivers
// to the app, 64 events at a time. The peers read the same ones.
func Settings(address string, app *App) []string {
	return []string{
		"BAWAB_LISTEN=" + address,
		"BAWAB_APP_SECRET=" + AppSecret,
		"BAWAB_GATEWAY_SECRET=" + GatewaySecret,
		"BAWAB_FORWARD_URL=" + app.URL(),
		"BAWAB_FORWARD_CONCURRENCY=64",
	}
}

// A Gateway is "bawab serve", over all its starts.
type Gateway struct {
	*Process
	// Address is the public listener's.
	Address string

	binary, dir, private string
	env                  []string
}

// StartGateway starts a binary in dir. The variables in env override the rig's.
func StartGateway(binary, dir string, app *App, env ...string) (*Gateway, error) {
	g := &Gateway{Address: FreeAddress(), binary: binary, dir: dir, private: FreeAddress()}
	nowhere := "http://" + FreeAddress() + "/v26.0" // nothing calls Graph, and nothing could
	g.env = append(Settings(g.Address, app),
		"BAWAB_PRIVATE_LISTEN="+g.private, "BAWAB_VERIFY_TOKEN="+verifyToken, "BAWAB_ADMIN_TOKEN="+adminToken,
		"BAWAB_GRAPH_URL="+nowhere, "BAWAB_INSTAGRAM_GRAPH_URL="+nowhere)
	g.env = append(g.env, env...)
	return g, g.Start()
}

// Start starts a gateway that has ended again, on the same store and ports.
func (g *Gateway) Start() error {
	p, err := Start(g.dir, g.env, g.Ready, g.binary, "serve")
	if err == nil {
		g.Process = p
	}
	return err
}

// Ready reports whether the gateway says that it can take events.
func (g *Gateway) Ready() bool {
	_, err := g.Get("/readyz")
	return err == nil
}

// Get reads a page of the private listener.
func (g *Gateway) Get(path string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, "http://"+g.private+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s", path, response.Status)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

// Log is all that the gateway has printed.
func (g *Gateway) Log() (string, error) {
	log, err := os.ReadFile(filepath.Join(g.dir, "log"))
	return string(log), err
}

// Leaks returns the rig's secrets and personal data that are in a log.
func Leaks(log string) (found []string) {
	// In a long log, some line's nanoseconds look like the start of a phone number.
	log = regexp.MustCompile(`"time":"[^"]*"`).ReplaceAllString(log, "")
	for _, private := range []string{
		AppSecret, GatewaySecret, verifyToken, adminToken,
		name, escapedName, text, escapedText, markPrefix, "wamid.", phonePrefix + "1", "c1_", // a conversation
	} {
		if strings.Contains(log, private) {
			found = append(found, private)
		}
	}
	return found
}
