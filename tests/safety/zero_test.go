package safety

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
)

// Every method is called on a zero value and on nil: first with zeros, and then with plausible arguments.
func TestFuzzMethodsOfZeroValues(t *testing.T) {
	// A method may take a string for a path or a download.
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	t.Setenv("HF_ENDPOINT", mirror.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_TOKEN", "none")
	t.Chdir(t.TempDir())

	w := newWorld(t, "cpu", 1)
	for _, pointer := range exportedTypes {
		for _, method := range methodsOf(reflect.TypeOf(pointer)) {
			receiver := method.value.Type().In(0)
			for try := range 6 {
				args := w.newTheme().arguments(method)
				for i := range args {
					if i == 0 || try < 2 {
						args[i] = reflect.Zero(args[i].Type())
					}
				}
				if try%2 == 1 && receiver.Kind() == reflect.Pointer {
					args[0] = reflect.New(receiver.Elem())
				}
				if strings.HasSuffix(method.name, ".ServeHTTP") {
					// net/http never passes nil.
					args[1], args[2] = reflect.ValueOf(httptest.NewRecorder()), reflect.ValueOf(httptest.NewRequest("GET", "/", nil))
				}
				w.invoke(method, args)
			}
		}
	}
}
