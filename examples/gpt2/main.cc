// Trains GPT-2 on a text file, and continues a prompt. docs/models.md says how to fetch the published weights.
//
//   ./bazelw run //examples/gpt2 -- sample --weights model.safetensors --tokenizer tokenizer.json "Once upon a time"
//   ./bazelw run //examples/gpt2 -- train --tokenizer tokenizer.json --output mine.safetensors book.txt

#include <format>
#include <print>

#include "weft/examples/divergence.h"
#include "weft/examples/file.h"
#include "weft/examples/gpt2/model.h"
#include "weft/examples/gpt2/tokenizer.h"
#include "weft/tools/command_line.h"

namespace weft::examples {
namespace {

struct Options {
  std::string weights, tokenizer, device = concat(Device::best()), prompt, text, output, checkpoint;
  uint64_t seed = 0;
  int64_t tokens = 50, top_k = 50, steps = 1000, batch_size = 4, length = 256;
  double temperature = 0.8, lr = 1e-4;
};

Gpt2 load_model(const Options& options, const Tokenizer& tokenizer, Device device) {
  Gpt2 model = options.weights.empty() ? Gpt2({.vocabulary = tokenizer.size()})
                                       : Gpt2::from_weights(io::load_safetensors(options.weights).tensors);
  if (model.config().vocabulary < tokenizer.size())
    fail("gpt2", "the weights know ", model.config().vocabulary, " tokens, but the tokenizer has ", tokenizer.size());
  model.to(device);
  return model;
}

void sample(Gpt2& model, const Tokenizer& tokenizer, Device device, const Options& options) {
  std::vector<int64_t> prompt = tokenizer.encode(options.prompt);
  if (prompt.empty()) prompt = {tokenizer.end_of_text()};
  if (std::ssize(prompt) + options.tokens > model.config().context)
    fail("gpt2", prompt.size(), " tokens of prompt and ", options.tokens, " more pass the context of ",
         model.config().context);

  const NoGrad no_grad;
  std::vector<Gpt2::Past> past;  // With it, each step computes only the newest token.
  Tensor tokens = from_span(prompt, {1, std::ssize(prompt)}, {.device = device});
  std::print("{}", options.prompt);
  for (int64_t made = 0; made < options.tokens; ++made) {
    const Tensor logits = model.next_logits(tokens, past).narrow(1, 0, tokenizer.size());
    const auto [best, candidates] = topk(logits, std::min(options.top_k, tokenizer.size()));
    tokens = gather(candidates, 1, multinomial(softmax(best / options.temperature, 1), 1));
    const auto token = tokens.item<int64_t>();
    if (token == tokenizer.end_of_text()) break;
    std::print("{}", tokenizer.decode(token));
    std::fflush(stdout);
  }
  std::println();
}

// Rows of length + 1 tokens, so that each of the first `length` has its successor.
Tensor passages_of(const Tokenizer& tokenizer, const Options& options) {
  const std::vector<int64_t> tokens = tokenizer.encode(read_text(options.text));
  const int64_t width = options.length + 1, rows = std::ssize(tokens) / width;
  if (rows < options.batch_size)
    fail("gpt2", options.text, " has ", tokens.size(), " tokens, but a batch needs ", width * options.batch_size,
         "; lower --length or --batch-size");
  return from_span(std::span(tokens).first(rows * width), {rows, width});
}

void train(Gpt2& model, const Tokenizer& tokenizer, Device device, const Options& options) {
  if (std::filesystem::weakly_canonical(options.checkpoint) == std::filesystem::weakly_canonical(options.output))
    fail("gpt2", "--checkpoint and --output must be two files");
  io::DataLoader loader(io::dataset(passages_of(tokenizer, options)),
                        {.batch_size = options.batch_size, .shuffle = true, .drop_last = true, .device = device});

  // Weight decay suits matrices, but not biases or the scales of norms.
  const std::vector<Tensor> parameters = model.parameters();
  std::vector<Tensor> matrices, vectors;
  for (const Tensor& parameter : parameters) (parameter.dim() > 1 ? matrices : vectors).push_back(parameter);
  optim::AdamW adamw(matrices, {.lr = options.lr, .betas = {0.9, 0.95}, .weight_decay = 0.1});
  adamw.add_param_group(vectors, {.lr = options.lr, .betas = {0.9, 0.95}, .weight_decay = 0});
  const int64_t warmup = options.steps / 10 + 1;
  optim::WarmupSchedule schedule(optim::CosineSchedule(adamw, std::max<int64_t>(options.steps - warmup, 1)), warmup);

  const io::CheckpointParts parts = {
      {"model", model}, {"optimizer", adamw}, {"schedule", schedule}, {"loader", loader}};
  const io::Metadata run = {
      {"run", std::format("--weights '{}' --lr {} --steps {}", options.weights, options.lr, options.steps)}};
  if (std::filesystem::exists(options.checkpoint)) {
    const std::string earlier = io::load_checkpoint(options.checkpoint, parts)["run"];
    if (earlier != run.at("run")) fail("gpt2", options.checkpoint, " is of another run: ", earlier);
    std::println("resuming after step {}", schedule.steps());
  }

  auto step = compile([&](const Tensor& passages) {
    const Autocast mixed(device.is_cuda() ? std::optional(kBFloat16) : std::nullopt);
    const Tensor logits = model(passages.slice(1, 0, -1));
    const Tensor loss = nn::cross_entropy(logits.flatten(0, 1), passages.slice(1, 1).flatten());
    adamw.zero_grad();
    loss.backward();
    optim::clip_grad_norm_(parameters, 1);
    adamw.step();
    schedule.step();
    return loss.detach();
  });

  while (schedule.steps() < options.steps) {
    for (const auto& [passages] : loader) {
      const Tensor loss = step(passages);
      const int64_t done = schedule.steps();
      if (done % warmup == 0 || done == options.steps) {
        std::println("step {}/{}: loss {:.4f}", done, options.steps, loss.item<double>());
        std::fflush(stdout);
        check_finite(model);
        if (!options.checkpoint.empty()) io::save_checkpoint(options.checkpoint, parts, run);
      }
      if (done == options.steps) break;
    }
  }
  io::save_safetensors(options.output, model.published_weights(), {{"format", "pt"}});
}

}  // namespace
}  // namespace weft::examples

int main(int argc, char** argv) try {
  weft::examples::Options options;
  CLI::App app("Trains GPT-2, and samples from it.");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();
  CLI::App *sample = app.add_subcommand("sample", "Continues a prompt"),
           *train = app.add_subcommand("train", "Trains on a text file");
  for (CLI::App* command : {sample, train}) {
    command->add_option("--weights", options.weights, "A safetensors file; training may start without one")
        ->required(command == sample);
    command->add_option("--tokenizer", options.tokenizer, "GPT-2's tokenizer.json")->required();
    command->add_option("--device", options.device, "cpu, cuda or cuda:N");
    command->add_option("--seed", options.seed);
  }
  const CLI::Range count(1, 1'000'000'000);
  sample->add_option("prompt", options.prompt);
  sample->add_option("--tokens", options.tokens, "The most to add")->check(count);
  sample->add_option("--top-k", options.top_k, "Choose among this many; 1 always takes the likeliest")->check(count);
  sample->add_option("--temperature", options.temperature)->check(CLI::Range(1e-3, 1e3));
  train->add_option("text", options.text, "A UTF-8 file")->required();
  train->add_option("--output", options.output, "Where the trained weights go")
      ->required()
      ->check(weft::tools::check_output);
  train->add_option("--checkpoint", options.checkpoint, "Saves progress there, and resumes from it")
      ->check(weft::tools::check_output);
  train->add_option("--steps", options.steps)->check(count);
  train->add_option("--batch-size", options.batch_size)->check(count);
  train->add_option("--length", options.length, "Tokens per passage")->check(count);
  train->add_option("--lr", options.lr);
  weft::tools::parse_command_line(app, argc, argv);

  weft::manual_seed(options.seed);
  const weft::Device device = weft::Device::parse(options.device);
  const weft::examples::Tokenizer tokenizer(options.tokenizer);
  weft::examples::Gpt2 model = load_model(options, tokenizer, device);
  (sample->parsed() ? weft::examples::sample : weft::examples::train)(model, tokenizer, device, options);
} catch (const std::exception& error) {
  std::println(stderr, "{}", error.what());
  return 1;
}
