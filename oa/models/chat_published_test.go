package models_test

import (
	"encoding/json"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
)

var publishedChats = flag.String("chats", "", "the ids that scripts/models/chat.py recorded for published models")

func TestPublishedChatsHaveTransformersIDs(t *testing.T) {
	if *publishedChats == "" {
		t.Skip("make check-chat runs it")
	}
	var chats []struct {
		Model    string
		Messages []models.Message
		Tools    []struct{ Function models.Tool }
		Continue bool
		IDs      []int32
	}
	must(t, json.Unmarshal(enginetest.Must(os.ReadFile(*publishedChats)), &chats))
	e, loaded := enginetest.Open(t, "cpu"), map[string]*models.Decoder{}
	for i, chat := range chats {
		if loaded[chat.Model] == nil {
			loaded[chat.Model] = loadDecoder(t, e, chat.Model)
		}
		options := models.ChatOptions{Continue: chat.Continue}
		for _, tool := range chat.Tools {
			options.Tools = append(options.Tools, tool.Function)
		}
		if prompt := enginetest.Must(loaded[chat.Model].PrepareChat(t.Context(), chat.Messages, options)); !slices.Equal(prompt.IDs(), chat.IDs) {
			t.Errorf("chat %d: got %q, want %q", i, prompt.Text(), loaded[chat.Model].Tokenizer().Decode(chat.IDs, false))
		}
	}
	t.Log(len(chats), "chats")
}
