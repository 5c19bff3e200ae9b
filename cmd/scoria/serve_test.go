package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/system/systemtest"
)

type serverProcess struct {
	*exec.Cmd
	log     *bufio.Scanner
	address string
}

func startServer(t *testing.T, args ...string) *serverProcess {
	s := &serverProcess{Cmd: scoriaProcess(append([]string{"serve", "--listen", "127.0.0.1:0", "--model", tinyEncoder}, args...)...)}
	s.log = bufio.NewScanner(enginetest.Must(s.StderrPipe()))
	if err := s.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = s.Process.Kill(), s.Wait() })
	_, s.address, _ = strings.Cut(s.awaitLog(t, "msg=listening url=http"), "://")
	return s
}

// awaitLog returns what follows some words in the log.
func (s *serverProcess) awaitLog(t *testing.T, words string) string {
	t.Helper()
	for s.log.Scan() {
		if _, rest, found := strings.Cut(s.log.Text(), words); found {
			return rest
		}
	}
	t.Fatalf("the log ended without %q", words)
	return ""
}

// terminateDuringRequest signals the server while it waits for a body, and returns the function that sends that.
func (s *serverProcess) terminateDuringRequest(t *testing.T) (finish func() *http.Response) {
	const body = `{"input": "lava"}`
	connection := enginetest.Must(net.Dial("tcp", s.address))
	t.Cleanup(func() { connection.Close() })
	fmt.Fprintf(connection, "POST /v1/embeddings HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body))
	answers := bufio.NewReader(connection)
	enginetest.Must(http.ReadResponse(answers, nil))
	_ = s.Process.Signal(syscall.SIGTERM)
	s.awaitLog(t, "draining")
	return func() *http.Response {
		fmt.Fprint(connection, body)
		return enginetest.Must(http.ReadResponse(answers, nil))
	}
}

func TestServeDrainsOnSIGTERM(t *testing.T) {
	systemtest.NeedSignals(t)
	s := startServer(t)
	response := s.terminateDuringRequest(t)()
	body := string(enginetest.Must(io.ReadAll(response.Body)))
	if err := s.Wait(); err != nil || !strings.Contains(body, `"total_tokens":3`) {
		t.Errorf("got %s, and then %v", body, err)
	}
}

func TestServeDoesNotDrainForEver(t *testing.T) {
	systemtest.NeedSignals(t)
	s := startServer(t, "--drain-timeout", "50ms")
	s.terminateDuringRequest(t)
	if s.awaitLog(t, "cut off"); s.Wait() == nil {
		t.Error("it reported success")
	}

	s = startServer(t, "--drain-timeout", "1h", "--client-timeout", "1h")
	s.terminateDuringRequest(t)
	if _ = s.Process.Signal(syscall.SIGTERM); s.Wait() == nil {
		t.Error("a second signal ended in success")
	}
}

func TestServeTakesItsTokenFromAFileOrTheEnvironment(t *testing.T) {
	t.Setenv(tokenVariable, "variable")
	for right, args := range map[string][]string{"variable": nil, "file": {"--token-file", fileWith(t, "token", "\ufefffile\r\n\r\n")}} {
		s := startServer(t, append(args, "--model", tinyDecoder)...)
		for _, token := range []string{"variable", "file"} {
			request := enginetest.Must(http.NewRequest(http.MethodPost, "http://"+s.address+"/v1/completions", strings.NewReader(`{"prompt": "a"}`)))
			request.Header.Set("Authorization", "Bearer "+token)
			response := enginetest.Must(http.DefaultClient.Do(request))
			if response.Body.Close(); (response.StatusCode == http.StatusOK) != (token == right) {
				t.Errorf("with the token in the %s, %q got %s", right, token, response.Status)
			}
		}
	}
}

func TestServeSpeaksTLSWithEveryOptionOfAModel(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer issuer.Close()
	asFile := func(kind string, der []byte) string {
		return fileWith(t, "file.pem", "\ufeff"+strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", "\r\n"))
	}
	key := enginetest.Must(x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey))
	s := startServer(t, "--tls-cert", asFile("CERTIFICATE", issuer.Certificate().Raw), "--tls-key", asFile("PRIVATE KEY", key),
		"--model", tinyDecoder, "--draft", tinyDecoder, "--cache-bytes", "1000000", "--precision", "bf16",
		"--chat-template", fileWith(t, "template", "{% for m in messages %}{{ m.content }}!{% endfor %}"))
	const body = `{"messages": [{"role": "user", "content": "lava"}], "max_tokens": 2}`
	response := enginetest.Must(issuer.Client().Post("https://"+s.address+"/v1/chat/completions", "", strings.NewReader(body)))
	defer response.Body.Close()
	if got := string(enginetest.Must(io.ReadAll(response.Body))); !strings.Contains(got, `"prompt_tokens":5`) {
		t.Error(got)
	}
}

func TestServeRefusesBadOptions(t *testing.T) {
	if got := serveCommand().Flag("listen").DefValue; !strings.HasPrefix(got, "127.0.0.1:") {
		t.Errorf("it listens on %s by default", got)
	}
	taken := enginetest.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	refuses := func(cause string, args ...string) {
		t.Helper()
		expectRefusal(t, cause, append([]string{"serve", "--listen", "127.0.0.1:0", "--model", tinyEncoder}, args...)...)
	}
	expectRefusal(t, "--model", "serve")
	refuses("--listen: listen tcp", "--listen", taken.Addr().String())
	refuses("--max-queue", "--max-queue", "0")
	refuses("twice", "--model", tinyEncoder)
	refuses("the models of text are bert, ", "--model", filepath.Dir(fileWith(t, "config.json", `{"model_type": "t5"}`)))
	refuses("each need a file", "--tls-cert", "")
	refuses("--tls-key", "--tls-cert", fileWith(t, "cert", "a"), "--tls-key", "absent")
	refuses("--cache-bytes applies to language models", "--cache-bytes", "1000000")
	refuses("--draft", "--draft", tinyEncoder)
	refuses("one token", "--token-file", fileWith(t, "token", "\n"))
	t.Setenv(tokenVariable, "")
	refuses("$" + tokenVariable)
}
