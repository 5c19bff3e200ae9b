// Command search answers a question from a folder of texts. It embeds their paragraphs, retrieves those nearest to the
// question, reranks them, and has a language model answer from the best.
//
//	go run ./examples/search examples/search/notes "Why does pumice float?"
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

const (
	retrieved = 20 // passages that the reranker reads
	quoted    = 2  // and that the language model reads
)

type modelNames struct{ encoder, reranker, decoder string }

func main() {
	var names modelNames
	flag.StringVar(&names.encoder, "encoder", "sentence-transformers/all-MiniLM-L6-v2", "the model that retrieves")
	flag.StringVar(&names.reranker, "reranker", "cross-encoder/ms-marco-MiniLM-L6-v2", "the model that reranks")
	flag.StringVar(&names.decoder, "decoder", "HuggingFaceTB/SmolLM2-135M-Instruct", "the model that answers")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: search [flags] FOLDER QUESTION")
	}
	engine, err := oa.Default()
	if err == nil {
		err = run(context.Background(), engine, names, flag.Arg(0), flag.Arg(1), os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, engine *oa.Engine, names modelNames, folder, question string, out io.Writer) error {
	passages, err := readPassages(os.DirFS(folder))
	if err != nil {
		return fmt.Errorf("%s: %w", folder, err)
	}
	encoder, err1 := models.LoadEncoder(ctx, engine, names.encoder)
	reranker, err2 := models.LoadReranker(ctx, engine, names.reranker)
	decoder, err3 := models.LoadDecoder(ctx, engine, names.decoder)
	defer encoder.Close()
	defer reranker.Close()
	defer decoder.Close()
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}

	near, err := retrieve(ctx, encoder, passages, question)
	if err != nil {
		return err
	}
	ranked, err := reranker.Rerank(ctx, question, textsOf(near))
	if err != nil {
		return err
	}
	var prompt strings.Builder
	for _, r := range ranked[:min(quoted, len(ranked))] {
		fmt.Fprintf(out, "%.3f %s\n", r.Relevance, near[r.Index].file)
		fmt.Fprintf(&prompt, "%s\n\n", near[r.Index].text)
	}
	fmt.Fprintf(&prompt, "Answer from the text above, in one sentence. %s", question)
	reply, err := decoder.Chat(ctx, []models.Message{{Role: models.RoleUser, Content: prompt.String()}},
		models.ChatOptions{GenerateOptions: models.GenerateOptions{MaxTokens: 80}})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, reply.Content)
	return err
}

// retrieve returns the passages whose vectors have the highest cosine with the question's.
func retrieve(ctx context.Context, encoder *models.Encoder, passages []passage, question string) ([]passage, error) {
	documents, err := unitVectors(ctx, encoder, "document", textsOf(passages))
	query, other := unitVectors(ctx, encoder, "query", []string{question})
	if err := errors.Join(err, other); err != nil {
		return nil, err
	}
	best, err := oa.TopK(query.MatMulNT(documents), min(retrieved, len(passages)), 1)
	if err != nil {
		return nil, err
	}
	rows, err := oa.Read[int32](best.Indices)
	near := make([]passage, len(rows))
	for i, row := range rows {
		near[i] = passages[row]
	}
	return near, err
}

// unitVectors embeds texts under the model's prompt of that name, which most models leave empty.
func unitVectors(ctx context.Context, encoder *models.Encoder, prompt string, texts []string) (*oa.Matrix, error) {
	prompted, err := encoder.Prompted(prompt)
	if err != nil {
		return nil, err
	}
	embeddings, err := prompted.Embed(ctx, texts)
	if err != nil {
		return nil, err
	}
	var values []float32
	for _, e := range embeddings {
		values = append(values, e.Vector...)
	}
	vectors := oa.Chain(oa.FromF32On(encoder.Engine(), []int{len(texts), encoder.Dimensions()}, values))
	vectors = vectors.Div(vectors.Norm(1).ClampMin(1e-12))
	return vectors, vectors.Err()
}
