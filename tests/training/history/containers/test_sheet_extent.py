import io
import zipfile

import pytest
import xlsxwriter

from edge_runtime.errors import KithError
from tests.training.history.reading import stamp, values
from training.history.containers import sheet_extent

OPEN_DOCUMENT = "urn:oasis:names:tc:opendocument:xmlns"


def workbook(row, column, value):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate([["time", "a"], [stamp(0), 1.5], [stamp(60), 2.5]]):
            sheet.write_row(number, 0, cells)
        sheet.write(row, column, value, book.add_format({"bold": True}))
    return content.getvalue()


def open_document(far_cell):
    def cell(text):
        return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    rows = [cell("time") + cell("a"), cell(stamp(0)) + cell(1.5)]
    table = "".join(f"<table:table-row>{cells}</table:table-row>" for cells in rows)
    table += '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>'
    table += '<table:table-row><table:table-cell table:number-columns-repeated="1000"/>'
    table += (cell(far_cell) if far_cell else "") + "</table:table-row>"
    spaces = " ".join(f'xmlns:{name}="{OPEN_DOCUMENT}:{name}:1.0"' for name in ("office", "table", "text"))
    sheets = f'<office:spreadsheet><table:table table:name="S">{table}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body>{sheets}</office:body>"
        archive.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    return content.getvalue()


@pytest.mark.parametrize("block", [200, 2**24])
def test_a_stray_far_cell_is_refused_by_its_place(read, monkeypatch, block):
    monkeypatch.setattr(sheet_extent, "_BLOCK_BYTES", block)
    with pytest.raises(KithError, match="reaches to row 1,048,576 and column 16,384"):
        read(workbook(1_048_575, 16_383, 1))


def test_a_far_cell_with_only_a_format_or_a_near_one_does_no_harm(read):
    assert values(read(workbook(1_048_575, 16_383, None))) == [1.5, 2.5]
    assert values(read(workbook(5000, 30, "checked"))) == [1.5, 2.5]


def test_the_same_holds_for_libreoffice(read):
    assert values(read(open_document(""))) == [1.5]
    with pytest.raises(KithError, match="reaches to row 1,000,003 and column 1,001"):
        read(open_document("x"))
