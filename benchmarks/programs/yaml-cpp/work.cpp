// This parses a long document, and writes it out again.
#include <string>

#include <yaml-cpp/yaml.h>

int main() {
  std::string text;
  for (int i = 0; i < 30000; i++) {
    text += "- {name: item " + std::to_string(i) + ", shape: [1, 3, 224, 224], kind: 'float'}\n";
  }
  return YAML::Dump(YAML::Load(text)).empty();
}
