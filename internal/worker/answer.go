package worker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// AnswerEach writes a JSON reply for each JSON request on standard input, until that ends or an answer fails. It is for
// workers whose requests are their own.
func AnswerEach[Request, Reply any](answer func(context.Context, Request) (Reply, error)) error {
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request Request
		if err := requests.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := answer(context.Background(), request)
		if err != nil {
			return err
		}
		if err := replies.Encode(reply); err != nil {
			return err
		}
	}
}
