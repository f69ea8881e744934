#include "server/signals/form_sections.h"

namespace varibatch::server {

std::vector<Section> WithForm(const SignalForm& form, std::initializer_list<Section> sections) {
  std::vector<Section> all = {Section::Of<Index>("columns", {&form.columns, 1})};
  if (form.kind != SignalKind::kGradient) {
    all.emplace_back(Section::Of<SignalKind>("kind", {&form.kind, 1})).version = kSecondVersion;
  }
  all.insert(all.end(), sections);
  return all;
}

SignalForm ReadForm(const SectionFile& record) {
  SignalForm form{record.Value<Index>("columns")};
  if (record.Has("kind")) form.kind = record.Value<SignalKind>("kind");
  if (form.kind > SignalKind::kEmbedding) {
    Fail(Reason::kDatasetDamaged, "its signals are of an unknown kind");
  }
  form.RowBytes();
  return form;
}

}  // namespace varibatch::server
