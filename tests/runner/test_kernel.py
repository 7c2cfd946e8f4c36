import sys

import nbformat

from featrank.runner.engine import first_error


def test_a_kernel_is_this_python_forgets_names_and_relays_progress(tmp_path, kernel):
    slow = (
        "import sys, time\nfrom featrank.progress import tracked\nkept = [time.sleep(0.5) for _ in "
        "tracked(range(4), 'Work')]"
    )
    texts = []
    first, second = (
        kernel.execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]), {}, tmp_path, texts.append)
        for source in (f"{slow}\nprint(sys.executable)", "kept")
    )
    assert [output.text for output in first.cells[0].outputs] == [f"{sys.executable}\n"]
    assert texts[0].startswith("Work ") and texts[-1] == ""
    assert first_error(second).ename == "NameError"
