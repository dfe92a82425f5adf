"""`make generated`"""

from tests.generate.files import ROOT, generated_files

for path, text in generated_files().items():
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
        print(f"Wrote {path.relative_to(ROOT)}")
