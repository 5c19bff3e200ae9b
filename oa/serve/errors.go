package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

// The status that proxies record for a client that left before its answer.
const statusClientLeft = 499

var (
	errClientLeft   = refuse(statusClientLeft, "cancelled", "the request was cancelled")
	errUnauthorized = refuse(http.StatusUnauthorized, "invalid_api_key", "the header Authorization: Bearer TOKEN is missing, or its token is wrong")
)

// apiError is the error object of OpenAI's API.
type apiError struct {
	status  int
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    string  `json:"code"`
}

func (e *apiError) Error() string { return e.Message }

func refuse(status int, code, format string, args ...any) *apiError {
	e := &apiError{status: status, Message: fmt.Sprintf(format, args...), Type: "invalid_request_error", Code: code}
	if status == http.StatusTooManyRequests {
		e.Type = "rate_limit_error"
	} else if status >= http.StatusInternalServerError {
		e.Type = "server_error"
	}
	return e
}

// about names the parameter at fault.
func (e *apiError) about(parameter string) *apiError {
	e.Param = &parameter
	return e
}

// invalid refuses a parameter's value. The message starts with its name.
func invalid(parameter, format string, args ...any) *apiError {
	return refuse(http.StatusBadRequest, "invalid_value", "%s%s", parameter, fmt.Sprintf(format, args...)).about(parameter)
}

// describe turns a model's error into an answer. The causes of the server's own faults are for its log alone.
func describe(request context.Context, err error) *apiError {
	if refusal, ok := errors.AsType[*apiError](err); ok {
		return refusal
	}
	switch {
	case errors.Is(request.Err(), context.Canceled):
		return errClientLeft
	case request.Err() != nil:
		return refuse(http.StatusServiceUnavailable, "timeout", "the server's time for the request ran out")
	case errors.Is(err, models.ErrPromptTooLong), errors.Is(err, models.ErrCacheFull): // which no wait would change
		return refuse(http.StatusBadRequest, "context_length_exceeded", "%v", err)
	case errors.Is(err, oa.ErrUnsupported):
		return refuse(http.StatusBadRequest, "unsupported_parameter", "%v", err)
	case errors.Is(err, oa.ErrArgument):
		return refuse(http.StatusBadRequest, "invalid_value", "%v", err)
	case errors.Is(err, oa.ErrOutOfMemory):
		return refuse(http.StatusServiceUnavailable, "out_of_memory", "the engine has too little memory for this request now")
	case errors.Is(err, oa.ErrClosed), errors.Is(err, oa.ErrDeviceLost):
		return refuse(http.StatusServiceUnavailable, "model_unavailable", "the model is closed, or its device has failed")
	}
	return refuse(http.StatusInternalServerError, "internal_error", "the model failed; the server's log has the cause")
}
