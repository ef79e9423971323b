"""What an admin does in a browser."""

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}


def sign_in(page, token):
    page.get_by_label("Your name").fill("Ann")
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def message(page):
    return page.locator("main [role=alert]")
