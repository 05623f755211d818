# Turns the manual's C++ samples into code for samples_test.cc. A `cpp top` sample stands outside any function. The
# tutorial's are one function, and each other is a function of its own that sees the names in `Given`.

/^```cpp/ {
  is_tutorial = FILENAME ~ /tutorial/
  is_top = $2 == "top"
  is_sample = 1
  sample = sprintf("#line %d \"%s\"\n", FNR + 1, FILENAME)
  next
}
is_sample && /^```/ {
  is_sample = 0
  if (is_tutorial) tutorial = tutorial sample
  else if (is_top) others = others sample
  else others = others "struct Sample" ++count " : Given { void run() {\n" sample "} };\n"
}
is_sample && /^#include/ { includes = includes $0 "\n"; $0 = "" }
is_sample { sample = sample $0 "\n" }
END {
  printf "#if defined(INCLUDES)\n%s#elif defined(TUTORIAL)\n%s#else\n%s#endif\n", includes, tutorial, others
}
