"""`make generated`"""

from tools.generate.collection import ROOT
from tools.generate.files import generated_files

for path, text in generated_files().items():
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        print(f"Wrote {path.relative_to(ROOT)}")
