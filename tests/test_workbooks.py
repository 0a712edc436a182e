"""Workbooks give what their cells show, and no part of one is left out in silence."""

import datetime
import random
import zipfile
from decimal import ROUND_HALF_UP, Decimal

import openpyxl
import pytest
import xlwt
from odf import opendocument, style, table, text

from llmreg import UsageError
from llmreg.suite.load import load_project
from llmreg.suite.workbook.shown import shown

DAY, NOON = datetime.date(2024, 3, 4), datetime.datetime(2024, 3, 4, 12, 30)
# Each text is what LibreOffice shows.
SHOWN = [
    (0.15, "0%", "15%"),
    (0.12345, "0.0%", "12.3%"),
    (5.5, '"$"0.00', "$5.50"),
    (2134, "00000", "02134"),
    (1234567.891, "#,##0.00", "1,234,567.89"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (1234.5, "[$CHF] #,##0.00", "CHF 1,234.50"),
    (1234.5, "£#,##0", "£1,235"),
    (-1234.5, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)', "$(1,234.50)"),
    (-5, "0;[Red]-0", "-5"),
    (-0.001, "0.00", "0.00"),
    (2.5, "0", "3"),
    (2.675, "0.00", "2.68"),
    (0.145, "0.00", "0.15"),
    (1234567, '#,##0,"k"', "1,235k"),
    (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
    (42, '"ORD-"000000', "ORD-000042"),
    (5, 'General" kg"', "5 kg"),
    (1.5, "# ?/?", "1 1/2"),
    (999.5, "0.00E+00", "1.00E+03"),
    (40.0, "General", "40"),
    (0.00001, "General", "0.00001"),
    (7, "@", "7"),
    (DAY, "d mmm yyyy", "4 Mar 2024"),
    (DAY, "DD.MM.YYYY", "04.03.2024"),
    (DAY, "[$-409]mmmm d, yyyy;@", "March 4, 2024"),
    (DAY, 'yyyy"年"m"月"d"日"', "2024年3月4日"),
    (NOON, "h:mm AM/PM", "12:30 PM"),
    (1.5, "[h]:mm", "36:00"),
    (True, "General", "TRUE"),
]
HEADER = ["id", "input", "expected"]
CASES = [HEADER, ["a", "q", 1], ["b", "r", 2]]


def load(llmreg, cases):
    llmreg.suite({"model": "openai/m"}, cases)
    return load_project(llmreg.path / "test_suite.yaml").suites["s"]


def expected_in(llmreg, name):
    return [case.fields["expected"] for case, _ in load(llmreg, name).cases]


def book_of(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    return book


def formatted(cells):
    book = book_of({"Cases": [HEADER, *([number, "q", value] for number, (value, _) in enumerate(cells))]})
    for row, (_, code) in enumerate(cells, 2):
        book.active.cell(row, 3).number_format = code
    return book


@pytest.mark.parametrize(("name", "epoch"), [("c.xlsx", None), ("c.xlsm", None), ("mac.xlsx", "1904-01-01")])
def test_xlsx_cells_are_read_as_shown(llmreg, name, epoch):
    book = formatted([each[:2] for each in SHOWN])
    if epoch:
        book.epoch = datetime.datetime.fromisoformat(epoch)
    book.save(llmreg.path / name)
    assert expected_in(llmreg, name) == [each[2] for each in SHOWN]


def test_a_heading_merged_across_the_table_is_no_case(llmreg):
    book = book_of({"Cases": [*CASES, ["Refunds"], ["c", "s", 3]]})
    book.active.merge_cells("A4:C4")
    book.save(llmreg.path / "c.xlsx")
    assert expected_in(llmreg, "c.xlsx") == ["1", "2", "3"]


@pytest.mark.parametrize("cell", [(1.2345678901234567e19, "General"), (1.2345678901234567e19, "0"), (-1, "mm-dd-yy")])
def test_a_cell_that_has_lost_its_value_is_named(llmreg, cell):
    formatted([cell]).save(llmreg.path / "c.xlsx")
    with pytest.raises(UsageError, match="the cell C2"):
        load(llmreg, "c.xlsx")


def test_xls_cells_are_read_as_shown(llmreg):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Cases")
    for column, name in enumerate(HEADER):
        sheet.write(0, column, name)
    for row, (value, code, _) in enumerate(SHOWN, 1):
        sheet.write(row, 0, row)
        sheet.write(row, 2, value, xlwt.easyxf(num_format_str=code))
    sheet.write_merge(1, len(SHOWN), 1, 1, "q")
    book.save(llmreg.path / "c.xls")
    assert expected_in(llmreg, "c.xls") == [each[2] for each in SHOWN]
    sheet.write(len(SHOWN) + 1, 1, xlwt.Formula("10*3"))
    book.save(llmreg.path / "c.xls")
    with pytest.raises(UsageError, match=f"B{len(SHOWN) + 2} of the sheet 'Cases' has a formula"):
        load(llmreg, "c.xls")


def save_ods(path, rows):
    def cell(*paragraphs, **attributes):
        element = table.TableCell(**attributes)
        for paragraph in paragraphs:
            element.addElement(text.P(text=paragraph))
        return element

    document, hiding = opendocument.OpenDocumentSpreadsheet(), style.Style(name="off", family="table")
    hiding.addElement(style.TableProperties(display="false"))
    document.automaticstyles.addElement(hiding)
    for sheet in (table.Table(name="Cases"), table.Table(name="Old", stylename=hiding)):
        for cells in [[([name], {}) for name in HEADER], *rows]:
            sheet.addElement(row := table.TableRow())
            for paragraphs, attributes in cells:
                row.addElement(cell(*paragraphs, **attributes))
        sheet.addElement(row := table.TableRow(numberrowsrepeated=1_048_000))
        row.addElement(cell(numbercolumnsrepeated=16_384))
        document.spreadsheet.addElement(sheet)
    document.save(str(path))


def test_ods_cells_are_read_as_shown(llmreg):
    percent = ["15%"], {"valuetype": "percentage", "value": 0.15}
    rows = [[(["a"], {"numbercolumnsrepeated": 2}), percent], [(["b"], {}), (["q"], {}), (["one", "two"], {})]]
    save_ods(llmreg.path / "c.ods", rows)
    assert expected_in(llmreg, "c.ods") == ["15%", "one\ntwo"]
    assert "'Old'" in load(llmreg, "c.ods").notes[0]
    save_ods(llmreg.path / "c.ods", [[(["a"], {"numbercolumnsrepeated": 2}), ([], {"formula": "of:=10*3"})]])
    with pytest.raises(UsageError, match="C2 of the sheet 'Cases' has a formula that was never calculated"):
        load(llmreg, "c.ods")


def test_any_amount_is_rounded_half_up():
    draw = random.Random(13)
    for _ in range(2000):
        amount = Decimal(draw.randrange(1, 10 ** draw.randint(1, 10))) / 1000
        cents = amount.quantize(Decimal("0.01"), ROUND_HALF_UP)
        assert shown(float(amount), "#,##0.00") == f"{cents:,}"
        assert shown(float(amount), "0%") == f"{cents * 100:.0f}%"


@pytest.mark.parametrize(
    ("value", "code", "words"),
    [
        ("#N/A", "General", "holds the error #N/A"),
        ("#DIV/0!", "0%", "holds the error #DIV/0!"),
        ("=10*3", "General", "has a formula that was never calculated"),
        ('=B2&"!"', "General", "has a formula that was never calculated"),
        (DAY, "[$-407]d. mmmm yyyy", "has the number format"),
        (DAY, "[$-ja-JP]ggge", "has the number format"),
        (0.001, "mm:ss", "has the number format"),
    ],
)
def test_a_cell_whose_text_is_unknown_is_named(llmreg, value, code, words):
    formatted([(1, "General"), (value, code)]).save(llmreg.path / "c.xlsx")
    with pytest.raises(UsageError, match=f"c.xlsx:3: the cell C3 of the sheet 'Cases' {words}"):
        load(llmreg, "c.xlsx")


def test_a_calculated_formula_gives_its_result(llmreg):
    formatted([("=1/4", "0%"), ('=""', "General")]).save(llmreg.path / "blank.xlsx")
    # openpyxl stores no results, so they are put in as Excel writes them.
    with zipfile.ZipFile(llmreg.path / "blank.xlsx") as old, zipfile.ZipFile(llmreg.path / "c.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            new.writestr(name, xml.replace("1/4</f><v>", "1/4</f><v>0.25").replace('r="C3"', 'r="C3" t="str"'))
    assert expected_in(llmreg, "c.xlsx") == ["25%", ""]


def test_a_date_that_each_computer_shows_its_own_way_is_noted(llmreg):
    formatted([(DAY, "mm-dd-yy")]).save(llmreg.path / "c.xlsx")
    suite = load(llmreg, "c.xlsx")
    assert suite.cases[0][0].fields["expected"] == "2024-03-04"
    assert "look different on each computer" in suite.notes[0]


@pytest.mark.parametrize(
    ("sheets", "ids", "noted"),
    [
        ({"One": CASES, "Two": [["Input", "ID"], ["s", "c"]]}, "abc", []),
        ({"Read me": [["Notes"], ["One row a case"]], "Cases": CASES}, "ab", ["'Read me'"]),
        ({"Cases": CASES, "Key": [["input", "What is asked"], ["expected", "A good answer"]]}, "ab", ["'Key'"]),
        ({"Cases": CASES, "Log": [["id", "change"], [1, "#REF!"]]}, "ab", ["'Log'"]),
        ({"Cases": CASES, "Hidden": [HEADER, ["z", "z", 0]]}, "ab", ["is hidden"]),
        ({"Cases": [*CASES, ["Total", None, 3]]}, "ab", ["Row 4"]),
        ({"Cases": [*CASES, [], [None, None, "=SUM(C2:C3)"], ["Mean", None, "=AVERAGE(C2:C3)"]]}, "ab", ["Row 5", "Row 6"]),
        ({"Cases": [*CASES, ["total", "What is the total?", 3]]}, [*"ab", "total"], []),
    ],
)  # fmt: skip
def test_every_sheet_and_row_is_a_case_or_is_noted(llmreg, sheets, ids, noted):
    book_of(sheets).save(llmreg.path / "c.xlsx")
    suite = load(llmreg, "c.xlsx")
    assert [case.id for case, _ in suite.cases] == list(ids)
    assert all(words in note for words, note in zip(noted, suite.notes, strict=True))


def test_a_sheet_of_cases_under_other_column_names_is_refused(llmreg):
    book_of({"Cases": CASES, "Refunds": [["Question", "Answer"], ["Can I?", "Yes"]]}).save(llmreg.path / "c.xlsx")
    with pytest.raises(UsageError, match="the sheet 'Refunds' seems to hold cases"):
        load(llmreg, "c.xlsx")


def test_no_file_of_a_folder_is_passed_over_in_silence(llmreg):
    llmreg.write("cases/a.csv", "id,input\nc,q\n")
    llmreg.write("cases/empty.csv", "id,input\n")
    llmreg.write("cases/more.txt", "input\nq\n")
    llmreg.write("cases/~$b.xlsm", "a lock")
    book_of({"Cases": CASES}).save(llmreg.path / "cases/b.xlsm")
    for name in ("cases", "cases/*"):
        suite = load(llmreg, name)
        assert [case.id for case, _ in suite.cases] == ["c", "a", "b"]
        assert ["empty.csv holds no cases" in suite.notes[0], "more.txt was not read" in suite.notes[1]] == [True] * 2
    llmreg.write("cases/d.numbers", "")
    with pytest.raises(UsageError, match="cannot be read as rows"):
        load(llmreg, "cases")


@pytest.mark.parametrize("name", ["c.xlsx", "c.xls", "c.ods"])
def test_a_damaged_workbook_is_refused(llmreg, name):
    with zipfile.ZipFile(llmreg.path / name, "w") as archive:
        archive.writestr("content.xml", "<broken")
    with pytest.raises(UsageError, match="not a readable"):
        load(llmreg, name)
